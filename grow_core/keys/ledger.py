"""The messages that a key has marked: an append-only text file beside the key."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..disk import append_lines, locked, now, plain_ascii
from ..errors import GrowError
from ..format.payload import normalise, to_word
from ..format.secret import Secret

LEDGER_FILE = "ledger.txt"
_LOCK_FILE = "ledger.lock"
_LINE = re.compile(rb'^ *([0-9a-f]{16}) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ".*")', re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    text: str
    first_marked: str  # ISO 8601, UTC


class _Index:
    """Ledger lines by word. Texts are parsed and checked only on demand, which keeps loading quick."""

    def __init__(self, data: bytes = b"") -> None:
        self.lines: dict[int, bytes] = {}
        self.extend(data)

    def extend(self, data: bytes) -> None:
        for digits, rest in _LINE.findall(plain_ascii(data)):
            word = int(digits, 16)
            self.lines[word] = self.lines.get(word, b"") + rest + b"\n"
        self.words = np.fromiter(self.lines, np.uint64, len(self.lines))
        self.words.flags.writeable = False  # every caller shares this array

    def find(self, secret: Secret, word: int) -> Entry | None:
        return min(self._true_entries(secret, word), key=lambda entry: entry.first_marked, default=None)

    def entries(self, secret: Secret) -> dict[int, Entry]:
        return {word: entry for word in self.lines if (entry := self.find(secret, word))}

    def _true_entries(self, secret: Secret, word: int) -> Iterator[Entry]:
        for line in self.lines.get(word, b"").decode().splitlines():
            time, quoted = line.split(" ", 1)
            with suppress(ValueError, GrowError):  # a torn or edited line
                text = normalise(json.loads(quoted))
                if to_word(secret, text) == word:
                    yield Entry(text, time)


class Ledger:
    """Turns digests back into text, and lists the known messages. Only `add` and `merge` write."""

    def __init__(self, secret: Secret, folder: Path | None) -> None:
        self._secret, self._folder = secret, folder
        self._memory = _Index()

    def add(self, text: str) -> int:
        """Record a message, durably and once, and return its word."""
        text = normalise(text)
        word = to_word(self._secret, text)
        entry = self.find(word)
        if entry is None:
            self._record({word: Entry(text, now())})
        elif entry.text != text:
            raise GrowError("This message has the same fingerprint as an earlier one. Change a character.")
        return word

    def words(self) -> NDArray[np.uint64]:
        """The distinct words on record, read-only. `find` gives None for one whose line was edited."""
        return self._index().words

    def find(self, word: int) -> Entry | None:
        """The earliest entry whose text really gives `word` under this key."""
        return self._index().find(self._secret, int(word))

    def dump(self) -> bytes:
        """Every true entry, as ledger lines."""
        return _lines(self._index().entries(self._secret))

    def merge(self, data: bytes) -> int:
        """Take in the true entries among the lines of `data`, and return how many it holds."""
        entries = _Index(data).entries(self._secret)
        if entries:
            self._record(entries)
        return len(entries)

    def _record(self, entries: dict[int, Entry]) -> None:
        folder = self._folder
        if folder is None:
            self._memory.extend(self._news(entries))
            return
        try:
            with locked(folder / _LOCK_FILE):
                append_lines(folder / LEDGER_FILE, self._news(entries))
        except OSError as error:
            raise GrowError(
                f"Cannot write the ledger in {folder}: {error.strerror}. "
                "Check that the disk has room and the folder is writable, then try again."
            ) from error

    def _news(self, entries: dict[int, Entry]) -> bytes:
        """The lines of those entries that are new, or earlier than the ones on record."""
        index = self._index()
        news = {
            word: entry
            for word, entry in entries.items()
            if not (known := index.find(self._secret, word)) or entry.first_marked < known.first_marked
        }
        return _lines(news)

    def _index(self) -> _Index:
        if self._folder is None:
            return self._memory
        path = self._folder / LEDGER_FILE
        try:
            status = path.stat()
            return _load(path, (status.st_ino, status.st_size, status.st_mtime_ns))
        except FileNotFoundError:
            return _Index()
        except OSError as error:
            raise GrowError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def has_entries(data: bytes) -> bool:
    """Whether these are ledger lines, of whatever key."""
    return bool(_LINE.search(plain_ascii(data)))


@lru_cache(maxsize=4)
def _load(path: Path, version: tuple[int, int, int]) -> _Index:
    """`version` only keys the cache, so that a changed file is read again."""
    return _Index(path.read_bytes())


def _lines(entries: dict[int, Entry]) -> bytes:
    return "".join(
        f"{word:016x} {entry.first_marked} {json.dumps(entry.text)}\n" for word, entry in entries.items()
    ).encode()
