"""The experiments of the clear-radius paper, run again."""
