"""How much of a key is known to be in a backup. It is only a reminder: losing it brings the warning back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..disk import replace_file
from ..errors import GrowError
from ..format.payload import from_word
from .key import Key
from .keyfile import field

STATE_FILE = "backed-up.txt"
_FIELDS = ("secret", "messages", "check", "pictures", "newest")


@dataclass(frozen=True)
class Unsaved:
    secret: bool
    messages: int  # long ones alone, since the key reads the others by itself
    pictures: int


def unsaved(key: Key) -> Unsaved:
    state = _load(key)
    words = key.ledger.words()
    same_ledger = _checksum(words[: state["messages"]]) == state["check"]  # a lost one fills up again
    payloads = (from_word(key, int(word)) for word in words[state["messages"] * same_ledger :])
    long = sum(payload is not None and payload.text is None for payload in payloads)
    # An import can add older pictures, and a record that was lost and begun again has fewer.
    pictures = max(count_pictures(key) - state["pictures"], count_pictures(key, state["newest"]))
    return Unsaved(not state["secret"], long, pictures)


def note_saved(key: Key, secret: bool = False, history: bool = False) -> None:
    """Those parts, as they are now, are in a backup."""
    _store(key, _load(key) | ({"secret": 1} if secret else {}) | (_extent(key) if history else {}))


def note_deleted(key: Key, pictures: int) -> None:
    state = _load(key)
    _store(key, state | {"pictures": max(state["pictures"] - pictures, 0)})


@contextmanager
def already_saved(key: Key) -> Iterator[None]:
    """For additions that come from a backup."""
    before = unsaved(key)
    yield
    if not (before.messages or before.pictures):
        note_saved(key, history=True)


def count_pictures(key: Key, after: int = -1) -> int:
    """0 for a damaged record, which must not hide the state of its key."""
    try:
        return key.record.count(after)
    except GrowError:
        return 0


def _extent(key: Key) -> dict[str, int]:
    words = key.ledger.words()
    pictures = count_pictures(key)
    newest = key.record.newest() if pictures else 0
    return {"messages": len(words), "check": _checksum(words), "pictures": pictures, "newest": newest}


def _checksum(words: Iterable[int]) -> int:
    return sum(map(int, words)) % 10**18


def _load(key: Key) -> dict[str, int]:
    data = b""
    with suppress(OSError):
        data = (key.folder / STATE_FILE).read_bytes() if key.folder else b""
    ours = field(data, "fingerprint") == key.fingerprint
    values = {name: field(data, name)[:18] for name in _FIELDS}
    return {name: int(value) if ours and value.isdigit() else 0 for name, value in values.items()}


def _store(key: Key, state: dict[str, int]) -> None:
    lines = "".join(f"{name} {value}\n" for name, value in {"fingerprint": key.fingerprint, **state}.items())
    with suppress(OSError):  # a key on a read-only disk can be exported all the same
        if key.folder:
            replace_file(key.folder / STATE_FILE, lines.encode())
