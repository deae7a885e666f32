"""The pictures that a key has on record: an SQLite database beside the key."""

import json
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, replace
from itertools import islice
from pathlib import Path
from threading import RLock
from typing import Any, Protocol

from ..disk import create_file, explained, to_json
from ..errors import DamagedRecordError, GrowError
from .descriptor import describe
from .entry import MALFORMED, Proof, Recorded, Stamp, entry_from

RECORD_FILE = "record.sqlite"
VERSION = 2
WAIT_SECONDS = 60  # for another process's write
_BATCH = 500  # entries read at a time, so that a long listing holds up no writer
_LISTS = ("other_files", "proofs")  # columns of JSON
_NEWEST = "ORDER BY time DESC, rowid DESC"
_FORMAT_1 = """
CREATE TABLE pictures (
    id TEXT PRIMARY KEY, word TEXT NOT NULL, time TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL,
    octave INTEGER NOT NULL, shift_x INTEGER NOT NULL, shift_y INTEGER NOT NULL,
    pixels_sha256 TEXT NOT NULL, sketch BLOB NOT NULL, thumbnail BLOB NOT NULL,
    name TEXT, sha256 TEXT, prompt TEXT, seed TEXT, clip TEXT, moment INTEGER, length INTEGER
);
CREATE INDEX by_clip ON pictures (clip) WHERE clip IS NOT NULL
"""
# GROW 0.2 checks no version, but starts every read and write at `pictures`: that view stops it, and says why.
_TO_FORMAT_2 = """
ALTER TABLE pictures RENAME TO entries;
ALTER TABLE entries ADD source_sha256 TEXT;
ALTER TABLE entries ADD settings TEXT;
ALTER TABLE entries ADD title TEXT;
ALTER TABLE entries ADD grown INTEGER DEFAULT 0;
ALTER TABLE entries ADD base_sha256 TEXT;
ALTER TABLE entries ADD other_files TEXT;
ALTER TABLE entries ADD proofs TEXT;
ALTER TABLE entries ADD stamped INTEGER DEFAULT 0;
ALTER TABLE entries ADD descriptor BLOB;
DROP INDEX IF EXISTS by_time;
DROP INDEX IF EXISTS by_word;
CREATE INDEX listed ON entries (time, id, word, name, title, stamped, clip) WHERE clip IS NULL;
CREATE TABLE hashes (id TEXT, sha256 TEXT, PRIMARY KEY (id, sha256)) WITHOUT ROWID;
CREATE INDEX by_hash ON hashes (sha256);
CREATE INDEX by_descriptor ON entries (descriptor);
CREATE TABLE stamps (root TEXT PRIMARY KEY, time TEXT, signer TEXT, reply BLOB);
CREATE TABLE unsaved (change INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, held INTEGER DEFAULT 0);
CREATE TABLE owner (fingerprint TEXT);
CREATE VIEW pictures AS SELECT * FROM "pictures. A newer GROW has changed this record: update GROW to use it";
PRAGMA user_version = 2
"""


class Owner(Protocol):
    """The key. Without a folder, its record lives in memory."""

    @property
    def folder(self) -> Path | None: ...
    @property
    def fingerprint(self) -> str: ...
    def without_secrets(self, value: Any) -> Any: ...


class Record:
    """No entry that goes in or comes out holds a key's secret. Damage raises DamagedRecordError."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._memory: sqlite3.Connection | None = None
        self._lock = RLock()

    def add(self, entry: Recorded) -> None:
        """Durably. An entry with the same id is completed, and keeps the earlier time."""
        self.merge([entry])

    def merge(self, entries: Iterable[Recorded], stamps: Iterable[Stamp] = (), saved: bool = False) -> None:
        """As `add`, in one transaction. `saved` says that they come from a backup."""
        with self._writing() as database:
            database.executemany("INSERT OR IGNORE INTO stamps VALUES (?, ?, ?, ?)", map(astuple, stamps))
            roots = {root for (root,) in database.execute("SELECT root FROM stamps")}
            for entry in entries:
                if entry.proofs:  # one whose stamp was lost must be stamped again
                    entry = replace(entry, proofs=tuple(each for each in entry.proofs if each.root in roots))
                entry, known = entry.cleaned(self._owner.without_secrets), _get(database, entry.id)
                merged = entry if known is None else known.completed_by(entry)
                if merged != known:
                    _put(database, merged)
                if saved and merged == entry:
                    database.execute("DELETE FROM unsaved WHERE id = ?", (entry.id,))

    def delete(self, ids: Iterable[str]) -> int:
        """Overwrites their bytes too. Any frame takes its whole clip. Returns how many there were."""
        with self._writing() as database:
            listed = {entry.clip or entry.id for id in ids if (entry := _get(database, id))}
            rows = [(id,) for id in listed]
            for table in ("hashes", "unsaved", "entries"):
                whole = "SELECT id FROM entries WHERE id = ?1 OR clip = ?1"
                database.executemany(f"DELETE FROM {table} WHERE id IN ({whole})", rows)
        return len(listed)

    def count(self) -> int:
        """A clip counts once."""
        return self._number("SELECT count(*) FROM entries WHERE clip IS NULL")

    def page(self, offset: int = 0, limit: int = 50) -> list[Recorded]:
        """Newest first."""
        chosen = f"SELECT rowid FROM entries WHERE clip IS NULL {_NEWEST} LIMIT ? OFFSET ?"
        return self._entries(f"WHERE rowid IN ({chosen}) {_NEWEST}", limit, offset)

    def search(self, accepts: Callable[[str, int | None, str], bool]) -> list[str]:
        """The ids, newest first, of those whose time, word and names are accepted. It reads only an index."""
        names = "ifnull(name, '') || ' ' || ifnull(title, '')"
        rows = self._select(f"SELECT id, time, word, {names} FROM entries WHERE clip IS NULL {_NEWEST}")
        return [id for id, time, word, names in rows if accepts(time, _word(word), names)]

    def get(self, id: str) -> Recorded | None:
        return next(self.with_ids([id]), None)

    def with_ids(self, ids: Iterable[str]) -> Iterator[Recorded]:
        """In that order."""
        rest = iter(ids)
        while batch := list(islice(rest, _BATCH)):
            found = self._entries(f"WHERE id IN ({','.join('?' * len(batch))})", *batch)
            yield from filter(None, map({entry.id: entry for entry in found}.get, batch))

    def with_hash(self, sha256: str) -> list[Recorded]:
        """Those whose file, pixels or unmarked pixels have this hash, oldest first, each as that file."""
        found = []
        for entry in self._with_any_hash(sha256):
            found += [entry.as_file(file) for file in entry.files if file.sha256 == sha256]
            found += [entry] if sha256 in (entry.pixels_sha256, entry.base_sha256) else []
        return found

    def with_source(self, sha256: str) -> list[Recorded]:
        """Each marked copy that was made of this file, oldest first."""
        found = self._with_any_hash(sha256)
        return [
            entry.as_file(file) for entry in found for file in entry.files if file.source_sha256 == sha256
        ]

    def frames(self, id: str) -> list[Recorded]:
        """All the entries of the clip that is listed under `id`, in order."""
        return self._entries("WHERE id = ?1 OR clip = ?1 ORDER BY moment", id)

    def thumbnail(self, id: str) -> bytes | None:
        """A WebP file."""
        entry = self.get(id)
        return None if entry is None else entry.thumbnail

    def entries(self) -> Iterator[Recorded]:
        """All, by id."""
        return self.with_ids(self._column("SELECT id FROM entries ORDER BY id"))

    def descriptors(self, prefix: bytes = b"") -> list[bytes]:
        """Those that start with `prefix`. Sorted, and read from the index alone."""
        query = "SELECT descriptor FROM entries WHERE descriptor BETWEEN ? AND ? ORDER BY descriptor"
        return self._column(query, prefix, prefix + b"\xff" * 2048)

    def unstamped(self) -> Iterator[Recorded]:
        """Clips' frames too."""
        listed = "SELECT id FROM entries WHERE clip IS NULL AND NOT stamped"
        return self.with_ids(self._column(f"{listed} UNION SELECT id FROM entries WHERE clip IN ({listed})"))

    def count_unstamped(self) -> int:
        return self._number("SELECT count(*) FROM entries WHERE clip IS NULL AND NOT stamped")

    def add_stamp(self, stamp: Stamp, proofs: Mapping[str, Proof]) -> None:
        """`proofs` are by id. An entry that was deleted meanwhile stays so."""
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO stamps VALUES (?, ?, ?, ?)", astuple(stamp))
            for id, proof in proofs.items():
                if entry := _get(database, id):
                    entry = replace(entry, proofs=(*entry.proofs, proof))
                    values = to_json(entry.members()["proofs"]), entry.stamped, id
                    database.execute("UPDATE entries SET proofs = ?, stamped = ? WHERE id = ?", values)
                    _note_change(database, entry)

    def stamps(self) -> dict[str, Stamp]:
        """By root, oldest first."""
        return {row[0]: Stamp(*row) for row in self._select("SELECT * FROM stamps ORDER BY time")}

    def proofs(self, id: str) -> list[tuple[Proof, Stamp]]:
        """Oldest stamp first."""
        own = {proof.root: proof for entry in self.with_ids([id]) for proof in entry.proofs}
        return [(own[root], stamp) for root, stamp in self.stamps().items() if root in own]

    def check(self) -> None:
        """Reads every page and entry, which other calls need not."""
        with self._connection(create=False) as database:
            if database and database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise _Damage
        deque(self.entries(), maxlen=0)

    def count_unsaved(self) -> int:
        """Those that no backup is known to hold as they now are."""
        return self._number("SELECT count(*) FROM unsaved WHERE NOT held")

    def changes(self) -> dict[str, int]:
        """What has changed since the last whole backup, latest first: each id, with its change's number."""
        return dict(self._select("SELECT id, change FROM unsaved ORDER BY change DESC"))

    def note_saved(self, last_change: int, whole: bool = True) -> None:
        """A backup holds those changes. Unless it is whole, the next one must hold them again."""
        if last_change:
            with self._writing() as database:
                action = "DELETE FROM unsaved" if whole else "UPDATE unsaved SET held = 1"
                database.execute(f"{action} WHERE change <= ?", (last_change,))

    def _with_any_hash(self, sha256: str) -> list[Recorded]:
        return self._entries(
            "WHERE id IN (SELECT id FROM hashes WHERE sha256 = ?) ORDER BY time, rowid", sha256
        )

    def _entries(self, clause: str, *values: object) -> list[Recorded]:
        with self._connection(create=False) as database:
            found = _read(database, clause, values) if database else []
        return [entry.cleaned(self._owner.without_secrets) for entry in found]

    def _number(self, query: str) -> int:
        return sum(filter(None, self._column(query)))

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._select(query, *values)]

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._connection(create=False) as database:
            return database.execute(query, values).fetchall() if database else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection(create=True) as database:
            assert database is not None
            with database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    @contextmanager
    def _connection(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        """None if there is no record yet, and none is to be made."""
        if (folder := self._owner.folder) is None:
            with self._lock:
                self._memory = self._memory or self._in_memory()
                yield self._memory
            return
        path = folder / RECORD_FILE
        with diagnosed(path):
            try:
                path.stat()
            except FileNotFoundError:
                if not create:
                    yield None
                    return
                # It appears whole, so an empty file is a damaged one.
                with closing(self._in_memory()) as blank, suppress(FileExistsError):
                    create_file(path, blank.serialize(), private=True)
            # Not read-only even to read: only so can SQLite undo the half-made write of a killed process.
            with closing(sqlite3.Connection(path, timeout=WAIT_SECONDS, isolation_level=None)) as database:
                database.execute("PRAGMA secure_delete = ON")
                try:
                    if checked_version(database, path) < VERSION:
                        self._migrate(database)
                except sqlite3.OperationalError as error:
                    if create or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_READONLY:
                        raise
                    with self._lock:  # an old record that cannot be written is read from a copy
                        self._memory = self._memory or self._in_memory(database)
                        yield self._memory
                else:
                    yield database

    def _in_memory(self, original: sqlite3.Connection | None = None) -> sqlite3.Connection:
        database = sqlite3.Connection(":memory:", isolation_level=None, check_same_thread=False)
        if original:
            original.backup(database)
        else:
            database.executescript(_FORMAT_1)
        self._migrate(database)
        return database

    def _migrate(self, database: sqlite3.Connection) -> None:
        with database:
            database.execute("BEGIN IMMEDIATE")
            if _pragma(database, "user_version") == VERSION:  # another process was first
                return
            for statement in _TO_FORMAT_2.split(";"):
                database.execute(statement)
            database.execute("INSERT INTO owner VALUES (?)", (self._owner.fingerprint,))
            for (id,) in database.execute("SELECT id FROM entries ORDER BY rowid").fetchall():
                for entry in _read(database, "WHERE id = ?", (id,)):
                    _put(database, entry.cleaned(self._owner.without_secrets))


class _Damage(sqlite3.DatabaseError):
    """That SQLite itself has not noticed."""


def checked_version(database: sqlite3.Connection, path: Path) -> int:
    version = _pragma(database, "user_version")
    if version > VERSION:
        raise GrowError(f"A newer GROW has changed the record of pictures {path}. Update GROW to use it.")
    if version < 1 or _pragma(database, "page_count") * _pragma(database, "page_size") > path.stat().st_size:
        raise _Damage
    return version


def is_damage(error: Exception) -> bool:
    """And not a failure of the disk, or a wait that ran out."""
    return not isinstance(error, sqlite3.OperationalError) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR


@contextmanager
def diagnosed(path: Path) -> Iterator[None]:
    with explained(f"use the record of pictures {path}"):
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise OSError(0, str(error)) from error
            raise DamagedRecordError(
                f"The record of pictures {path} is damaged. The key and its marks are unharmed. To save what "
                f"is left, press Repair in the sidebar or run `key repair {path.parent.name}`. Then import "
                "your latest backup."
            ) from error


def from_row(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> Recorded:
    """Of either format."""
    members = {column[0]: value for column, value in zip(cursor.description, row, strict=True)}
    try:
        members |= {name: json.loads(members.get(name) or "[]") for name in _LISTS}
        return entry_from(
            members | {"word": _word(members["word"]), "seed": members["seed"] and int(members["seed"])}
        )
    except MALFORMED:
        raise _Damage from None


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _word(digits: str) -> int | None:
    return int(digits, 16) if digits else None


def _read(database: sqlite3.Connection, clause: str, values: tuple[object, ...]) -> list[Recorded]:
    cursor = database.execute(f"SELECT * FROM entries {clause}", values)
    return [from_row(cursor, row) for row in cursor]


def _get(database: sqlite3.Connection, id: str) -> Recorded | None:
    return next(iter(_read(database, "WHERE id = ?", (id,))), None)


def _note_change(database: sqlite3.Connection, entry: Recorded) -> None:
    database.execute("REPLACE INTO unsaved (id) VALUES (?)", (entry.clip or entry.id,))


def _put(database: sqlite3.Connection, entry: Recorded) -> None:
    row = entry.members()
    row |= {name: to_json(row[name]) if row[name] else None for name in _LISTS}
    row |= {  # words and seeds go as text: they have 64 bits, and SQLite's integers 63
        "word": "" if entry.word is None else f"{entry.word:016x}",
        "seed": None if entry.seed is None else str(entry.seed),
        "stamped": entry.stamped,
        "descriptor": describe(entry),
    }
    columns, values = ", ".join(row), ", ".join(f":{name}" for name in row)
    place = "(SELECT rowid FROM entries WHERE id = :id)"  # which keeps its order among those of one second
    database.execute(f"REPLACE INTO entries (rowid, {columns}) VALUES ({place}, {values})", row)
    _note_change(database, entry)
    of_files = (each for file in entry.files for each in (file.sha256, file.source_sha256))
    hashes = [(entry.id, each) for each in (entry.pixels_sha256, entry.base_sha256, *of_files) if each]
    database.executemany("INSERT OR IGNORE INTO hashes VALUES (?, ?)", hashes)
