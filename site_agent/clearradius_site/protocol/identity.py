"""A site's private keys."""

import hmac
import json
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from clearradius_shared.errors import InputError
from clearradius_shared.plan import PublicKeys

_STORED_HEAD = b"clearradius identity 1\n"


def derive_key(secret: bytes, *purpose: str | None) -> bytes:
    """Derive 32 bytes for one purpose from a random secret, by HMAC-SHA-256."""
    return hmac.digest(secret, json.dumps(purpose).encode(), "sha256")


@dataclass(frozen=True)
class Identity:
    """The keys with which a site signs its messages and opens those sent to it."""

    secret: bytes = field(repr=False)
    """The raw Ed25519 key followed by the raw X25519 key."""

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(64))

    @classmethod
    def from_stored(cls, stored: bytes, where: object) -> Self:
        """Read what `stored` wrote. `where` names the file in an error."""
        secret = stored.strip().removeprefix(_STORED_HEAD)
        if not stored.startswith(_STORED_HEAD) or len(secret) != 128:
            raise InputError(f"{where} is damaged or from a newer clearradius.")
        return cls(bytes.fromhex(secret.decode()))

    def stored(self) -> bytes:
        """The contents of a key file."""
        return _STORED_HEAD + self.secret.hex().encode()

    @cached_property
    def signing(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.secret[:32])

    @cached_property
    def sealing(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(self.secret[32:])

    @cached_property
    def public(self) -> PublicKeys:
        return PublicKeys(
            signing=self.signing.public_key().public_bytes_raw().hex(),
            sealing=self.sealing.public_key().public_bytes_raw().hex(),
        )
