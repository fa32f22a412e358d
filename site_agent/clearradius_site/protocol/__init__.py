"""The site's half of the protocol, without I/O."""
