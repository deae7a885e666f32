"""The messages that a key has marked: a text file beside the key, with a line for each."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..disk import append_lines, contents, explained, locked, now, plain_ascii, replace_file
from ..errors import GrowError
from ..format.payload import normalise, to_word
from ..format.secret import Secret
from ..record.database import Owner

LEDGER_FILE = "ledger.txt"
_LOCK_FILE = "ledger.lock"
LINE = re.compile(
    rb'^ *([0-9a-f]{16}) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ) (".*")(?: (recipient|own))?', re.MULTILINE
)


@dataclass(frozen=True)
class Entry:
    text: str
    first_marked: str  # ISO 8601, UTC
    role: str = ""  # "own" or "recipient"; GROW 0.2 did not say. Of two, the later in the alphabet stands

    @property
    def recipient(self) -> bool:
        """Whether it names someone who was given a copy. Once so, always so."""
        return self.role == "recipient"

    @property
    def own(self) -> bool:
        """Whether it is known to be the artist's own message."""
        return self.role == "own"

    def joined(self, other: "Entry | None") -> "Entry":
        other = other or self
        return Entry(self.text, min(self.first_marked, other.first_marked), max(self.role, other.role))


class Lines:
    """Ledger lines by word. Texts are parsed and checked only on demand, which keeps loading quick."""

    def __init__(self, secret: Secret, data: bytes) -> None:
        self._secret, self.data = secret, plain_ascii(data)
        self._lines: dict[int, list[list[bytes]]] = defaultdict(list)
        for digits, *rest in dict.fromkeys(LINE.findall(self.data)):
            self._lines[int(digits, 16)].append(rest)
        self.words = np.fromiter(self._lines, np.uint64, len(self._lines))
        self.words.flags.writeable = False  # every caller shares this array

    def find(self, word: int) -> Entry | None:
        entry = None
        for time, quoted, role in self._lines.get(word, ()):
            with suppress(ValueError, GrowError):  # a torn or edited line
                text = normalise(json.loads(quoted))
                if to_word(self._secret, text) == word:
                    entry = Entry(text, time.decode(), role.decode()).joined(entry)
        return entry

    @cached_property
    def entries(self) -> dict[int, Entry]:
        return {word: entry for word in self._lines if (entry := self.find(word))}

    @cached_property
    def damaged(self) -> int:
        """How many lines give no message, unless it has been written again."""
        sound = {f"{word:016x}".encode() for word in self.entries}
        starts = [line.strip()[:16] for line in self.data.splitlines() if line.strip()]
        known = {word[:length] for length in set(map(len, starts)) for word in sound}
        return sum(start not in known for start in starts)


class Ledger:
    """Turns digests back into text, and lists the known messages. Reading writes nothing."""

    def __init__(self, key: Owner) -> None:
        self._key, self._secret = key, cast(Secret, key)
        self._memory = Lines(self._secret, b"")

    def add(self, text: str, recipient: bool = False) -> int:
        """Record a message, durably and once, and return its word."""
        text = normalise(text)
        word = to_word(self._secret, text)
        known, role = self._lines().find(word), "recipient" if recipient else "own"
        if known and known.text != text:
            raise GrowError("This message has the same fingerprint as an earlier one. Change a character.")
        if known is None or role > known.role:
            self._record({word: Entry(text, now(), role)})
        return word

    def words(self) -> NDArray[np.uint64]:
        """The distinct words on record, read-only. `find` gives None for one whose line was edited."""
        return self._lines().words

    def find(self, word: int | None) -> Entry | None:
        """The earliest entry whose text really gives `word`, less any secret that GROW 0.1 let in."""
        entry = None if word is None else self._lines().find(int(word))
        return entry and replace(entry, text=self._key.without_secrets(entry.text))

    def entries(self) -> dict[int, Entry]:
        """Every true entry, as it is stored."""
        return dict(self._lines().entries)

    def damaged(self) -> int:
        """How many lines cannot be read."""
        return self._lines().damaged

    def dump(self) -> bytes:
        return to_lines(self.entries())

    def merge(self, data: bytes) -> dict[int, Entry]:
        """Take in the true entries among the lines of `data`, and return them."""
        if entries := Lines(self._secret, data).entries:
            self._record(entries)
        return entries

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Replace the whole text, at once."""
        with self._changing() as path:
            data = change(self._lines().data)
            if path:
                replace_file(path, data, private=True)
            else:
                self._memory = Lines(self._secret, data)

    def _record(self, entries: dict[int, Entry]) -> None:
        """Appends those that say something new."""
        with self._changing() as path:
            lines = self._lines()
            known = {word: lines.find(word) for word in entries}
            joined = {word: entry.joined(known[word]) for word, entry in entries.items()}
            news = to_lines({word: entry for word, entry in joined.items() if entry != known[word]})
            if path:
                append_lines(path, news)
            else:
                self._memory = Lines(self._secret, lines.data + news)

    @contextmanager
    def _changing(self) -> Iterator[Path | None]:
        folder = self._key.folder
        with (
            explained(f"write the ledger in {folder}"),
            locked(folder / _LOCK_FILE) if folder else nullcontext(),
        ):
            yield folder and folder / LEDGER_FILE

    def _lines(self) -> Lines:
        if (folder := self._key.folder) is None:
            return self._memory
        path = folder / LEDGER_FILE
        with explained(f"read {path}", "Check its permissions"), suppress(FileNotFoundError):
            status = path.stat()
            return _load(self._secret, path, (status.st_ino, status.st_size, status.st_mtime_ns))
        return self._memory


@lru_cache(maxsize=4)
def _load(secret: Secret, path: Path, version: tuple[int, int, int]) -> Lines:
    """`version` only keys the cache, so that a changed file is read again."""
    return Lines(secret, contents(path))


def to_lines(entries: dict[int, Entry]) -> bytes:
    return "".join(
        f"{word:016x} {entry.first_marked} {json.dumps(entry.text)} {entry.role}".rstrip() + "\n"
        for word, entry in entries.items()
    ).encode()
