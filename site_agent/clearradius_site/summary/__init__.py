"""The summary of a table: all that the protocol is ever given of it."""
