"""The arithmetic of Diffie-Hellman private set intersection, on libsodium's Curve25519.

Each site hashes its match keys to points and multiplies them by a secret exponent. The other site
multiplies those points by its own exponent. Two keys then give the same point only if they are
equal, and nobody can compute that point alone (Meadows 1986; Huberman, Franklin and Hogg 1999).
docs/linking.md gives the whole construction.
"""

import hashlib
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Bytes
from clearradius_site.numerics.blocks import map_blocks

KEY_BYTES = 8
POINT_BYTES = 32
TAG_BYTES = 8

_PRIME = 2**255 - 19
# A block takes some tens of milliseconds, which makes it worth sending to a Dask worker.
_BLOCK_POINTS = 1024


def blind(keys: NDArray[np.uint64], exponent: bytes, domain: bytes) -> bytes:
    """Hash each key to a point and multiply it by `exponent`. Both sites pass one `domain`."""
    return _in_blocks(_blind_block, keys.astype("<u8").tobytes(), KEY_BYTES, exponent, domain)


def tag(points: Bytes, exponent: bytes) -> bytes:
    """Multiply the other site's points by `exponent`, and hash each to a short tag."""
    try:
        return _in_blocks(_tag_block, bytes(points), POINT_BYTES, exponent)
    except CryptoError:
        # libsodium refuses a point of small order, which no honest site sends.
        raise JobError(Reason.MALFORMED) from None


def hash_to_curve(messages: Sequence[bytes]) -> list[bytes]:
    """Map each message to a point of the prime-order group, by SHA-256 and Elligator 2.

    A raw hash would not do. Half of all hashes lie on the curve's twist, and that bit of every key
    would still show after blinding.
    """
    digests = (hashlib.sha256(message).digest() for message in messages)
    return _as_montgomery([sodium.crypto_core_ed25519_from_uniform(each) for each in digests])


def random_words(secret: bytes, count: int) -> NDArray[np.uint64]:
    """Expand a secret into numbers that look random to anyone without it."""
    return np.frombuffer(hashlib.shake_256(secret).digest(8 * count), "<u8")


def random_order(secret: bytes, count: int) -> NDArray[np.int32]:
    """Expand a secret into a permutation."""
    return np.argsort(random_words(secret, count)).astype(np.int32)


def _blind_block(keys: bytes, exponent: bytes, domain: bytes) -> bytes:
    points = hash_to_curve([domain + key for key in _pieces(keys, KEY_BYTES)])
    return b"".join([sodium.crypto_scalarmult(exponent, point) for point in points])


def _tag_block(points: bytes, exponent: bytes) -> bytes:
    products = (sodium.crypto_scalarmult(exponent, each) for each in _pieces(points, POINT_BYTES))
    return b"".join([hashlib.sha256(product).digest()[:TAG_BYTES] for product in products])


def _as_montgomery(edwards_points: Sequence[bytes]) -> list[bytes]:
    """Change coordinates by u = (1 + y) / (1 - y), as in section 4.1 of RFC 7748.

    libsodium's own conversion costs more than a multiplication, since it validates each point.
    These points are its own, and here they share one modular inversion.
    """
    ys = [int.from_bytes(point, "little") % 2**255 for point in edwards_points]
    products = list(accumulate((1 - y for y in ys), lambda a, b: a * b % _PRIME, initial=1))
    inverse, us = pow(products.pop(), -1, _PRIME), []
    for y, earlier in zip(reversed(ys), reversed(products), strict=True):
        us.append((1 + y) * inverse * earlier % _PRIME)
        inverse = inverse * (1 - y) % _PRIME
    return [u.to_bytes(POINT_BYTES, "little") for u in reversed(us)]


def _in_blocks(work: Callable[..., bytes], items: bytes, width: int, *arguments: bytes) -> bytes:
    blocks = _pieces(items, width * _BLOCK_POINTS)
    return b"".join(map_blocks(work, blocks, lambda block: (block, *arguments)))


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
