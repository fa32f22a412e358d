"""A real federation on 127.0.0.1: a coordinator process, and an agent process per site."""

from clearradius.loopback.federation import COORDINATOR, Federation, loopback
from clearradius.loopback.parties import Earlier

__all__ = ["COORDINATOR", "Earlier", "Federation", "loopback"]
