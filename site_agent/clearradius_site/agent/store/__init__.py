"""What a site keeps in its state folder: the database, ledger, table copies and results."""
