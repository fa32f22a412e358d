"""Limits that every party enforces, set above real use."""

PROTOCOL_VERSION = 2
MAX_SITES = 100
MAX_CLUSTERS = 200
MAX_RECORDS = 100_000_000
MAX_ROUNDS = 10_000
MAX_STARTS = 64
MAX_REFITS = 200
# Under nginx's default body limit of 1 MiB.
CHUNK_BYTES = 1_000_000
# AES-GCM as the library offers it takes less than 2 GiB a call.
MAX_MESSAGE_BYTES = 2_000_000_000
MIN_GROUP_SIZE = 5
