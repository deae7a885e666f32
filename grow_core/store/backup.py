"""A key, its ledger and its record as one text file, to keep or to move to another machine."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from ..errors import GrowError
from .key import Key
from .keyfile import decode_secret, field
from .keystore import MAX_NAME_LENGTH, KeyExistsError, KeyStore, is_key_name
from .recorded import from_lines


@dataclass(frozen=True)
class Imported:
    key: Key  # under the name it has in this store, which differs from the backup's after a clash
    created: bool  # False if the store had this key already
    messages: int  # read from the backup
    lost: int  # listed in the backup's header, but cut off or damaged: tell the user
    pictures: int = 0  # read from the backup
    lost_pictures: int = 0


def export_key(store: KeyStore, name: str) -> bytes:
    """The backup of a key. It holds the secret."""
    key = store.load(name)
    lines = key.ledger.dump()
    pictures = [entry.line() for entry in key.record.entries()]
    header = f"name {key.name}\nmessages {len(lines.splitlines())}\npictures {len(pictures)}\n"
    return b"".join([store.key_file(name), header.encode(), lines, *pictures])


def import_key(store: KeyStore, data: bytes) -> Imported:
    """Take in a backup or a bare key file. The same key merges; a clash of names keeps both."""
    try:
        secret = decode_secret(data)
    except GrowError as error:
        raise GrowError(f"Cannot import this file: {error}. Export the key again.") from None
    name = field(data, "name")
    key, created = _place(store, name if is_key_name(name) else "imported", secret)
    messages = key.ledger.merge(data)
    entries = list(from_lines(data))
    pictures = key.record.merge(entries) if entries else 0
    return Imported(
        key, created, messages, _lost(data, "messages", messages), pictures, _lost(data, "pictures", pictures)
    )


def _lost(data: bytes, kind: str, found: int) -> int:
    listed = field(data, kind)[:18]
    return max(int(listed) - found, 0) if listed.isdigit() else 0


def _place(store: KeyStore, name: str, secret: bytes) -> tuple[Key, bool]:
    """Find the secret in the store, or add it as `name`, `name-2`, `name-3`..."""
    wanted, free_name, numbers = Key(name, secret), name, count(2)
    while (twin := _twin(store, wanted)) is None:  # again after a clash, which may be a parallel import
        with suppress(KeyExistsError):
            return store.add(free_name, secret), True
        suffix = f"-{next(numbers)}"
        free_name = name[: MAX_NAME_LENGTH - len(suffix)] + suffix
    return twin, False


def _twin(store: KeyStore, wanted: Key) -> Key | None:
    for name in (wanted.name, *store.names()):
        with suppress(GrowError):  # a damaged key must not stop a restore
            if (key := store.load(name)).same_secret(wanted):
                return key
    return None
