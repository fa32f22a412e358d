"""A site: it keeps its table and prototypes, and sends only what release.py builds."""
