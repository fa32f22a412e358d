"""The coordinator: it relays sealed parts between the sites, and can read none of them."""

import logging

# `coordinator serve` attaches the handler; inside a simulation the coordinator stays quiet.
logging.getLogger(__name__).addHandler(logging.NullHandler())
