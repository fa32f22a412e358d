"""Works out what each column of the records holds, and turns its cells into numbers."""
