"""The clustering methods. They see a table's summary and talk to peers in notes."""
