"""What is left of a damaged record or ledger, and their repair. The damaged file is always kept."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..disk import counted, create_file, damaged_name, explained
from ..errors import DamagedRecordError
from ..record.database import RECORD_FILE, WAIT_SECONDS, checked_version, diagnosed, from_row, is_damage
from ..record.entry import MALFORMED, Recorded, Stamp
from .key import Key
from .ledger import LEDGER_FILE

_PAGE = 4096
_GIVE_UP = 20_000  # unreadable rows on end: many times what one lost page of the tree leads to


class Remains:
    """Reads a record of any format row by row, past whatever is broken, and changes nothing."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self.damaged, self._tables = database, False, set[str]()
        with self._noting_damage():
            checked_version(database, path)
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that was cut short
        with self._noting_damage():
            self._tables = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }

    def entries(self) -> Iterator[Recorded]:
        table = "pictures" if "pictures" in self._tables else "entries"
        self.damaged |= table not in self._tables
        return self._rows(table, from_row)

    def stamps(self) -> list[Stamp]:
        return list(self._rows("stamps", lambda _, row: Stamp(*row[1:])))

    def fingerprint(self) -> str | None:
        return next(self._rows("owner", lambda _, row: str(row[1])), None)

    def _rows[Row](self, table: str, make: Callable[[sqlite3.Cursor, Any], Row]) -> Iterator[Row]:
        query, last, failures = f"SELECT rowid, * FROM {table} WHERE rowid > ? LIMIT 1", 0, 0
        while table in self._tables and failures < _GIVE_UP:
            last, failures = last + 1, failures + 1
            with self._noting_damage():
                cursor = self._database.execute(query, (last - 1,))
                if not (rows := cursor.fetchall()):
                    return
                last = max(last, rows[0][0])
                row, failures = make(cursor, rows[0]), 0
            if not failures:
                yield row

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, *MALFORMED) as error:
            if not is_damage(error):
                raise
            self.damaged = True


@contextmanager
def remains_of(path: Path) -> Iterator[Remains]:
    with diagnosed(path), TemporaryDirectory() as folder:
        if torn := (size := path.stat().st_size) % _PAGE:  # SQLite would fill a torn last page with zeros
            path = Path(shutil.copyfile(path, Path(folder, RECORD_FILE)))
            os.truncate(path, size - torn)
        with closing(sqlite3.Connection(path, timeout=WAIT_SECONDS)) as database:
            yield Remains(database, path)


def repair(key: Key) -> list[str]:
    """Mends whatever is damaged, and says what it did."""
    return [news for news in (_repair_ledger(key), repair_record(key)) if news]


def repair_record(key: Key) -> str | None:
    """If it is damaged, begins it again with all that can be read."""
    with suppress(DamagedRecordError):
        key.record.check()
        return None
    assert key.folder
    path = key.folder / RECORD_FILE
    with explained(f"repair the record in {key.folder}"):
        original = path.rename(damaged_name(path))
    with remains_of(original) as remains:
        key.record.merge(remains.entries(), remains.stamps())
    return (
        f"Saved {counted(key.record.count(), 'picture')} from the damaged record of '{key.name}'. Any others "
        f"come back only from a backup. The damaged file is now {original}."
    )


def _repair_ledger(key: Key) -> str | None:
    if not (key.folder and (lines := key.ledger.damaged())):
        return None
    original = damaged_name(path := key.folder / LEDGER_FILE)

    def sound_lines(_: bytes) -> bytes:
        create_file(original, path.read_bytes(), private=True)
        return key.ledger.dump()

    key.ledger.rewrite(sound_lines)
    return f"Took {counted(lines, 'damaged line')} out of the ledger. The file as it was is now {original}."
