"""The pictures that a key has marked: an SQLite database beside the key."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from threading import RLock
from typing import Any

from ..disk import touch_private
from ..errors import GrowError
from .entry import Recorded

RECORD_FILE = "record.sqlite"
_WAIT_SECONDS = 60  # for another process's write
_COLUMNS = ", ".join(field.name for field in fields(Recorded))
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS pictures (
    id TEXT PRIMARY KEY, word TEXT NOT NULL, time TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL,
    octave INTEGER NOT NULL, shift_x INTEGER NOT NULL, shift_y INTEGER NOT NULL,
    pixels_sha256 TEXT NOT NULL, sketch BLOB NOT NULL, thumbnail BLOB NOT NULL,
    name TEXT, sha256 TEXT, prompt TEXT, seed TEXT, clip TEXT, moment INTEGER, length INTEGER
);
CREATE INDEX IF NOT EXISTS by_time ON pictures (time) WHERE clip IS NULL;
CREATE INDEX IF NOT EXISTS by_clip ON pictures (clip) WHERE clip IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_word ON pictures (word, sketch);
PRAGMA user_version = 1;
COMMIT;
"""


class Record:
    """Only `add`, `merge` and `delete` write. Without a folder, it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / RECORD_FILE
        self._memory: sqlite3.Connection | None = None
        self._lock = RLock()

    def add(self, entry: Recorded) -> None:
        """Durably. An entry with the same id is completed, and keeps the earlier time."""
        self.merge([entry])

    def merge(self, entries: Iterable[Recorded]) -> int:
        """As `add`, in one transaction. Returns how many it was given."""
        count = 0
        with self._writing() as database:
            for entry in entries:
                known = _get(database, entry.id)
                merged = entry if known is None else known.completed_by(entry)
                if merged != known:
                    row = _to_row(merged)
                    marks = ", ".join("?" * len(row))
                    database.execute(f"REPLACE INTO pictures ({_COLUMNS}) VALUES ({marks})", row)
                count += 1
        return count

    def delete(self, ids: Iterable[str]) -> int:
        """Overwrites their bytes too. Any frame takes its whole clip. Returns how many there were."""
        with self._writing() as database:
            listed = [(entry.clip or entry.id,) for id in ids if (entry := _get(database, id))]
            database.executemany("DELETE FROM pictures WHERE clip = ?", listed)
            return max(0, database.executemany("DELETE FROM pictures WHERE id = ?", listed).rowcount)

    def count(self, after: int = -1) -> int:
        """A clip counts once. `after` is a Unix time."""
        later = "time > strftime('%Y-%m-%dT%H:%M:%SZ', ?, 'unixepoch')"
        rows = self._select(f"SELECT count(*) FROM pictures WHERE clip IS NULL AND {later}", after)
        return sum(count for (count,) in rows)

    def newest(self) -> int:
        """The Unix time of the latest entry, or 0."""
        rows = self._select("SELECT strftime('%s', max(time)) FROM pictures WHERE clip IS NULL")
        return sum(int(time or 0) for (time,) in rows)

    def page(self, offset: int = 0, limit: int = 50) -> list[Recorded]:
        """Newest first."""
        order = "ORDER BY time DESC, rowid DESC"
        chosen = f"SELECT rowid FROM pictures WHERE clip IS NULL {order} LIMIT ? OFFSET ?"
        return self._entries(f"WHERE rowid IN ({chosen}) {order}", limit, offset)

    def get(self, id: str) -> Recorded | None:
        return next(iter(self._entries("WHERE id = ?", id)), None)

    def thumbnail(self, id: str) -> bytes | None:
        """A WebP file."""
        entry = self.get(id)
        return None if entry is None else entry.thumbnail

    def entries(self) -> Iterator[Recorded]:
        """All, by id. A few at a time, so that a long export holds up no writer."""
        last = ""
        while batch := self._entries("WHERE id > ? ORDER BY id LIMIT 500", last):
            yield from batch
            last = batch[-1].id

    def sketches(self, word: int, prefix: bytes = b"") -> list[bytes]:
        """Those of one word that start with `prefix`. Sorted, and read from the index alone."""
        query = "SELECT sketch FROM pictures WHERE word = ? AND sketch BETWEEN ? AND ? ORDER BY sketch"
        return [sketch for (sketch,) in self._select(query, f"{word:016x}", prefix, prefix + b"\xff" * 2048)]

    def with_sketch(self, word: int, sketch: bytes, limit: int = -1) -> list[Recorded]:
        return self._entries("WHERE word = ? AND sketch = ? LIMIT ?", f"{word:016x}", sketch, limit)

    def _entries(self, clause: str, *values: object) -> list[Recorded]:
        return [_from_row(row) for row in self._select(f"SELECT {_COLUMNS} FROM pictures {clause}", *values)]

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._connection(create=False) as database:
            return database.execute(query, values).fetchall() if database and _has_schema(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection(create=True) as database:
            assert database is not None
            database.execute("PRAGMA secure_delete = ON")
            if not _has_schema(database):
                database.executescript(_SCHEMA)
            with database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    @contextmanager
    def _connection(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        """None if there is no record yet, and none is to be made."""
        path = self._path
        if path is None:
            with self._lock:
                if create and self._memory is None:
                    self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                yield self._memory
            return
        try:
            if not path.exists():
                if not create:
                    yield None
                    return
                touch_private(path)
            # Not read-only even to read: only so can SQLite undo the half-made write of a killed process.
            with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
                yield database
        except (OSError, sqlite3.OperationalError) as error:
            raise GrowError(
                f"Cannot use the record of pictures {path}: {getattr(error, 'strerror', error)}. "
                "Check that the disk has room and the folder is writable, then try again."
            ) from error
        except sqlite3.DatabaseError as error:
            raise GrowError(
                f"The record of pictures {path} is damaged. Move that file elsewhere, then import the key's "
                "backup to restore it. The key and its marks are unharmed."
            ) from error


def _has_schema(database: sqlite3.Connection) -> bool:
    return bool(database.execute("PRAGMA user_version").fetchone()[0])


def _get(database: sqlite3.Connection, id: str) -> Recorded | None:
    row = database.execute(f"SELECT {_COLUMNS} FROM pictures WHERE id = ?", (id,)).fetchone()
    return None if row is None else _from_row(row)


def _to_row(entry: Recorded) -> tuple[Any, ...]:
    """Words and seeds go as text: they have 64 bits, and SQLite's integers 63."""
    texts = {"word": f"{entry.word:016x}", "seed": None if entry.seed is None else str(entry.seed)}
    return tuple((vars(entry) | texts).values())


def _from_row(row: tuple[Any, ...]) -> Recorded:
    id, word, *rest, seed, clip, moment, length = row
    seed = None if seed is None else int(seed)
    values: tuple[Any, ...] = (id, int(word, 16), *rest, seed, clip, moment, length)
    return Recorded(*values)
