"""The clustering methods. They see a table's summary and exchange typed messages."""
