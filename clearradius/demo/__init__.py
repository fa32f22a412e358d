"""The demo, its data, and the experiments of the clear-radius paper."""
