"""The form in which a release travels: text files, compressed, encrypted and signed."""

import json
import zlib
from collections.abc import Mapping

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pydantic import TypeAdapter

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_site.protocol import sealing
from clearradius_site.protocol.identity import Identity

STATISTICS = "statistics.json"
"""The one file in a partner's release."""
_SIGNATURE_BYTES = 64
_MAX_OPENED_BYTES = 64_000_000


def seal_files(
    plan: Plan, sender: str, identity: Identity, reader_key: str, files: Mapping[str, str]
) -> bytes:
    context = _context(plan, sender)
    body = sealing.encrypt_to(reader_key, context, zlib.compress(json.dumps(files).encode()))
    return bytes.fromhex(sealing.sign(identity, context, body)) + body


def open_files(plan: Plan, sender: str, reader: X25519PrivateKey, sealed: bytes) -> dict[str, str]:
    """Refuse a release unless that site of the plan sealed it to this reader, for this job."""
    context = _context(plan, sender)
    signature, body = sealed[:_SIGNATURE_BYTES], sealed[_SIGNATURE_BYTES:]
    sealing.verify(plan.keys[sender].signing, context, body, signature.hex())
    compressed = sealing.decrypt(reader, context, body)
    try:
        content = zlib.decompressobj().decompress(compressed, _MAX_OPENED_BYTES)
        return TypeAdapter(dict[str, str]).validate_json(content)
    except (zlib.error, ValueError):
        raise JobError(Reason.MALFORMED) from None


def _context(plan: Plan, sender: str) -> bytes:
    return json.dumps(["clearradius release", plan.job, sender]).encode()
