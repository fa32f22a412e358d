"""Blocks, compilation and the kernels that several packages share."""
