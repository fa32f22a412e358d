"""Seals and opens messages, with the `cryptography` library's standard constructions.

Each site derives a key for each address that it sends from. In the first step it gives every
reader, by HPKE, just the keys of the addresses that reach that reader. Later parts are encrypted
once under their address's key, however many readers they have. Every part is also signed, so one
reader cannot write to another in the sender's name.
"""

import secrets
from hashlib import sha256
from typing import Protocol

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import (
    Address,
    Bytes,
    Channel,
    Label,
    Part,
    Phase,
    addresses_from,
    reaches,
)
from clearradius_shared.plan import Plan
from clearradius_site.protocol import guards
from clearradius_site.protocol.identity import Identity, derive_key

_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_NONCE_BYTES = 12
_KEY_BYTES = 32


def encrypt_to(reader_key: str, context: bytes, content: bytes) -> bytes:
    """Encrypt for the holder of one X25519 key, given in hex. It opens only in this `context`."""
    reader = X25519PublicKey.from_public_bytes(bytes.fromhex(reader_key))
    return _HPKE.encrypt(content, reader, context)


def decrypt(reader: X25519PrivateKey, context: bytes, body: Bytes) -> bytes:
    """Open what `encrypt_to` made."""
    try:
        return _HPKE.decrypt(body, reader, context)
    except (InvalidTag, ValueError):
        raise JobError(Reason.ALTERED) from None


def sign(sender: Identity, context: bytes, body: Bytes) -> str:
    """Sign a body for one `context`, and return the signature in hex."""
    return sender.signing.sign(context + sha256(body).digest()).hex()


def verify(sender_key: str, context: bytes, body: Bytes, signature: str) -> None:
    """Refuse a body unless the holder of this Ed25519 key signed it for `context`."""
    try:
        sender = Ed25519PublicKey.from_public_bytes(bytes.fromhex(sender_key))
        sender.verify(bytes.fromhex(signature), context + sha256(body).digest())
    except (InvalidSignature, ValueError):
        raise JobError(Reason.ALTERED) from None


class Seal(Protocol):
    """Turns contents into parts, and back."""

    def close(self, address: Address, step: int, content: bytes) -> Part: ...

    def open(self, part: Part) -> Bytes: ...


class SiteSeal:
    """One site's seal in one job. `secret` is drawn for this job and erased at its end."""

    def __init__(self, plan: Plan, site: str, identity: Identity, secret: bytes) -> None:
        guards.check_own_key(plan, site, identity.public)
        self._plan, self._identity, self._secret = plan, identity, secret
        self._received_keys: dict[Address, bytes] = {}

    def close(self, address: Address, step: int, content: bytes) -> Part:
        context = self._context(address, step)
        if address.channel == Channel.CONSENT:
            keys = b"".join(map(self._own_key, self._keyed_by(address)))
            reader = self._plan.keys[str(address.recipient)]
            body = encrypt_to(reader.sealing, context, keys + content)
        else:
            nonce = secrets.token_bytes(_NONCE_BYTES)
            body = nonce + AESGCM(self._own_key(address)).encrypt(nonce, content, context)
        signature = sign(self._identity, context, body)
        return Part(Label(address=address, step=step, signature=signature), body)

    def open(self, part: Part) -> Bytes:
        address, body = part.label.address, part.body
        context = self._context(address, part.label.step)
        verify(self._plan.keys[address.sender].signing, context, body, part.label.signature)
        if address.channel == Channel.CONSENT:
            content = decrypt(self._identity.sealing, context, body)
            for keyed in self._keyed_by(address):
                self._received_keys[keyed], content = content[:_KEY_BYTES], content[_KEY_BYTES:]
            return content
        try:
            cipher = AESGCM(self._received_keys[address])
            return cipher.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], context)
        except (KeyError, InvalidTag, ValueError):
            raise JobError(Reason.ALTERED) from None

    def _own_key(self, address: Address) -> bytes:
        return derive_key(self._secret, "address", address.channel, address.recipient)

    def _keyed_by(self, consent: Address) -> list[Address]:
        """List the addresses whose keys a consent part carries: those that reach its reader."""
        plan, phases = self._plan, (Phase.LINK, Phase.ROUNDS)
        later = (each for phase in phases for each in addresses_from(plan, phase, consent.sender))
        return [
            each for each in dict.fromkeys(later) if reaches(plan, each, str(consent.recipient))
        ]

    def _context(self, address: Address, step: int) -> bytes:
        where = step.to_bytes(8) + address.model_dump_json().encode()
        return sha256(b"clearradius part" + self._plan.digest + where).digest()
