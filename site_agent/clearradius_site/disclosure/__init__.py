"""How much a job's messages say about a table, measured by attacking them."""
