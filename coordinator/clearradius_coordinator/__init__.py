"""The coordinator: it links pseudonyms and relays sealed parts, and can read neither."""

import logging

# `coordinator serve` attaches the handler; inside a simulation the coordinator stays quiet.
logging.getLogger(__name__).addHandler(logging.NullHandler())
