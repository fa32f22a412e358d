"""The child processes of a loopback federation. None outlives its parent, however that ends.

Each child is a new interpreter that runs a module of this package. It reads one pickled order from
standard input, and writes pickled replies to standard output. Standard error is its log.
"""
