"""A key, its ledger and its record as one text file, to keep or to move to another machine."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import GrowError
from ..record.entry import Recorded, from_lines
from .backup_state import already_saved, note_saved
from .key import Key
from .keyfile import decode_secret, field
from .keystore import KeyStore
from .leaks import holds_secret, secrets_in
from .placement import place

HISTORY = "grow-history"  # the first word of an export that leaves the secret out


@dataclass(frozen=True)
class Imported:
    key: Key  # under the name it has in this store, which differs from the backup's after a clash
    created: bool  # False if the store had this key already
    messages: int  # read from the backup
    lost: int  # listed in the backup's header, but cut off or damaged: tell the user
    pictures: int = 0  # read from the backup
    lost_pictures: int = 0
    repaired: bool = False  # the store had this key, but its file was damaged


def export_key(store: KeyStore, name: str) -> bytes:
    """The backup of a key. It holds the secret."""
    key = store.load(name)
    return store.key_file(name) + _contents(key, key.ledger.dump().splitlines(keepends=True))


def export_history(store: KeyStore, name: str) -> bytes:
    """The same without the secret, even one that an early version let into a message."""
    key, secrets = store.load(name), list(secrets_in(store))
    lines = key.ledger.dump().splitlines(keepends=True)
    safe = [line for line in lines if not holds_secret(line.decode("unicode_escape"), secrets)]
    return f"{HISTORY} 1\nfingerprint {key.fingerprint}\n".encode() + _contents(key, safe)


def _contents(key: Key, messages: list[bytes]) -> bytes:
    pictures = [entry.line() for entry in key.record.entries()]
    header = f"name {key.name}\nmessages {len(messages)}\npictures {len(pictures)}\n"
    return b"".join([header.encode(), *messages, *pictures])


def import_key(store: KeyStore, data: bytes, name: str = "") -> Imported:
    """Take in an export or a bare key file, whose name is `name` if it has none of its own.

    The same key merges, or is repaired; a clash of names keeps both. With no default key, it becomes that.
    An error's text continues a sentence that names the file.
    """
    try:
        secret = decode_secret(data)
    except GrowError as error:
        raise GrowError(f"{error}. Try another copy.") from None
    key, created, repaired = place(store, field(data, "name") or name, secret)
    if store.default() is None:
        store.make_default(key.name)
    note_saved(key, secret=True)
    return take_history(key, data, from_lines(data), created, repaired)


def take_history(
    key: Key, data: bytes, entries: Iterable[Recorded], created: bool = False, repaired: bool = False
) -> Imported:
    """Merge the ledger lines of `data`, and `entries`."""
    entries = list(entries)
    with already_saved(key):
        messages, pictures = key.ledger.merge(data), key.record.merge(entries) if entries else 0
    lost, lost_pictures = _lost(data, "messages", messages), _lost(data, "pictures", pictures)
    return Imported(key, created, messages, lost, pictures, lost_pictures, repaired)


def _lost(data: bytes, kind: str, found: int) -> int:
    listed = field(data, kind)[:18]
    return max(int(listed) - found, 0) if listed.isdigit() else 0
