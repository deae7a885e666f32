"""Has an authority sign one hash that covers every entry of a record which has no time stamp yet."""

import secrets
from dataclasses import dataclass

from ..keys.key import Key
from ..record.entry import Proof, Recorded, Stamp
from .statement import UNKNOWN, UNMARKED, Statement, digest, plant

DEFAULT_AUTHORITY = "http://timestamp.sectigo.com"  # from sectigo.com/resource-library/time-stamping-server


@dataclass(frozen=True)
class NewStamp:
    pictures: int  # a clip counts once
    time: str  # ISO 8601, UTC
    signer: str
    trusted: bool  # whether `verify` accepts that signer without being given its root

    @property
    def caution(self) -> str | None:
        return None if self.trusted else "Whoever checks it will need that authority's root certificate."


def stamp_record(key: Key, authority: str = DEFAULT_AUTHORITY) -> NewStamp | None:
    """None, with nothing sent, if every entry has a stamp. An error leaves the record as it was."""
    from .authority import request_stamp

    entries = list(key.record.unstamped())
    if not entries:
        return None
    salts = [new_salt() for _ in entries]
    texts = [statement_of(key, entry, salt).text for entry, salt in zip(entries, salts, strict=True)]
    root, paths = plant([digest(text) for text in texts])
    reply, signature = request_stamp(authority.strip(), root.encode())
    proofs = {
        entry.id: Proof(root, entry.sha256, entry.thumbnail, text, salt, bytes.fromhex("".join(path)))
        for entry, text, salt, path in zip(entries, texts, salts, paths, strict=True)
    }
    key.record.add_stamp(Stamp(root, signature.time, signature.signer, reply), proofs)
    return NewStamp(sum(entry.clip is None for entry in entries), **vars(signature))


def new_salt() -> bytes:
    return secrets.token_bytes(16)


def statement_of(key: Key, entry: Recorded, salt: bytes) -> Statement:
    """`salt` hides the message, so the statement shows only its hash."""
    file = salted_message(key, entry, salt)
    message = digest(file) if file else UNMARKED if entry.word is None else UNKNOWN
    hashes = entry.sha256 or UNKNOWN, digest(entry.thumbnail), message
    return Statement(digest(salt), key.fingerprint, entry.time, *hashes)


def salted_message(key: Key, entry: Recorded, salt: bytes) -> bytes | None:
    known = key.ledger.find(entry.word)
    return f"{salt.hex()}\n{known.text}".encode() if known else None
