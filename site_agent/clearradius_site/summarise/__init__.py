"""All that reads the rows of a table to make its summary."""
