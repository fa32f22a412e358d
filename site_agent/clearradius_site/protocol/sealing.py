"""Seals and opens the parts of one job, with the `cryptography` library's standard constructions.

Every part is signed (Ed25519). A part for one site is encrypted to its key (HPKE); a part for
several is encrypted with the job key (AES-GCM, random nonce). Both bind plan, address and step.
"""

import secrets
from hashlib import sha256

import numpy as np
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Address, Bytes, Channel, Label, Part
from clearradius_shared.plan import Plan
from clearradius_site.numerics.blocks import spans
from clearradius_site.protocol.identity import Identity

_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_NONCE = 12


class Seal:
    def __init__(self, plan: Plan, identity: Identity) -> None:
        self._plan = plan
        self._identity = identity

    def use_job_key(self, job_key: bytes) -> None:
        keys = HKDF(hashes.SHA256(), 64, self._plan.digest, b"clearradius job").derive(job_key)
        self._messages = AESGCM(keys[:32])
        self._pseudonyms = Cipher(algorithms.AES(keys[32:]), modes.ECB())

    def pseudonyms(self, digests: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Hash, then encipher: one AES block per ID digest, cut to 64 bits.

        ECB is the right mode here, since equal IDs must give equal pseudonyms.
        """
        cipher, pseudonyms = self._pseudonyms.encryptor(), np.empty(len(digests), "<u8")
        for span in spans(len(digests), 2):
            pseudonyms[span] = np.frombuffer(cipher.update(digests[span].tobytes()), "<u8")[::2]
        return pseudonyms

    def close(self, address: Address, step: int, content: bytes) -> Part:
        context = self._context(address, step)
        match address.channel:
            case Channel.CONSENT | Channel.PSEUDONYMS:
                body = content
            case Channel.KEY | Channel.REPORT:
                key = self._plan.keys[address.recipient or self._plan.target].sealing
                body = _HPKE.encrypt(
                    content, X25519PublicKey.from_public_bytes(bytes.fromhex(key)), context
                )
            case Channel.PARTITION | Channel.CALL:
                nonce = secrets.token_bytes(_NONCE)
                body = nonce + self._messages.encrypt(nonce, content, context)
        signature = self._identity.signing.sign(context + sha256(body).digest())
        return Part(Label(address=address, step=step, signature=signature.hex()), body)

    def open(self, part: Part) -> Bytes:
        address, body = part.label.address, part.body
        context = self._context(address, part.label.step)
        try:
            self._verify(part, context)
            match address.channel:
                case Channel.KEY | Channel.REPORT:
                    return _HPKE.decrypt(body, self._identity.sealing, context)
                case Channel.PARTITION | Channel.CALL:
                    return self._messages.decrypt(body[:_NONCE], body[_NONCE:], context)
            return body
        except (InvalidSignature, InvalidTag, ValueError):
            raise JobError(Reason.ALTERED) from None

    def _verify(self, part: Part, context: bytes) -> None:
        key = bytes.fromhex(self._plan.keys[part.label.address.sender].signing)
        signed = context + sha256(part.body).digest()
        Ed25519PublicKey.from_public_bytes(key).verify(bytes.fromhex(part.label.signature), signed)

    def _context(self, address: Address, step: int) -> bytes:
        where = step.to_bytes(8) + address.model_dump_json().encode()
        return sha256(b"clearradius part" + self._plan.digest + where).digest()
