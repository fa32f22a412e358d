"""The HTTP face of the coordinator: the REST API, the console and the API page."""
