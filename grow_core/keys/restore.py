"""Imports whatever a user kept: exports, key files, histories, a key's folder, or a zip of them."""

import io
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from ..errors import GrowError
from ..record.database import RECORD_FILE, Record
from ..record.entry import Recorded, from_lines
from .backup import HISTORY, Imported, import_key, take_history
from .backup_state import STATE_FILE
from .key import Key
from .keyfile import KEY_FILE, field
from .keyring import load_all
from .keystore import DEFAULT_FLAG, DEFAULT_NAME, KeyStore
from .ledger import LEDGER_FILE, Ledger, has_entries

MAX_UNZIPPED = 1 << 30
_SQLITE = b"SQLite format 3\0"
_ZIP_ERRORS = (BadZipFile, RuntimeError, NotImplementedError, EOFError, ValueError, zlib.error)


@dataclass(frozen=True)
class Restored:
    keys: list[Imported]  # each key once
    problems: list[str]  # for the user. What else could be imported has been


def is_backup_part(path: PurePosixPath | Path) -> bool:
    """Of the files in a folder or a zip, those worth reading. macOS adds hidden twins."""
    wanted = path.suffix.lower() in (".txt", ".sqlite") or path.name == DEFAULT_FLAG
    return wanted and not path.name.startswith(".")


def restore(store: KeyStore, files: Iterable[tuple[str, bytes]]) -> Restored:
    """`files` are paths with their bytes. A folder names its key. Raises if nothing is imported."""
    parts = [part for name, data in files for part in _unzipped(PurePosixPath(name), data)]
    flagged = {path.parent for path, _ in parts if path.name == DEFAULT_FLAG}

    def order(part: tuple[PurePosixPath, bytes]) -> tuple[bool, bool, bool]:
        """Keys come before what is matched to them, and the first may become the default."""
        path, data = part
        is_default = path.parent in flagged or _name_of(path, data) == DEFAULT_NAME
        return data.startswith(_SQLITE), not _is_key(path, data), not is_default

    keys: dict[str, Imported] = {}
    problems = []
    for path, data in sorted(parts, key=order):
        try:
            if (imported := _import_part(store, path, data)) is None:
                continue
        except GrowError as error:
            problems.append(f"Cannot import {path}: {error}")
            continue
        keys[imported.key.name] = _joined(keys.get(imported.key.name), imported)
        problems.extend(_losses(path, imported))
    if not keys:
        raise GrowError(" ".join(problems[:5]) or "Found no GROW key to import.")
    return Restored(list(keys.values()), problems)


def _unzipped(path: PurePosixPath, data: bytes) -> Iterator[tuple[PurePosixPath, bytes]]:
    """In memory: no name in an archive reaches the disk."""
    if not data.startswith(b"PK"):
        yield path, data
        return
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            names = {each: PurePosixPath(each.filename.replace("\\", "/")) for each in archive.infolist()}
            members = [each for each, name in names.items() if is_backup_part(name)]
            if sum(each.file_size for each in members) > MAX_UNZIPPED:
                raise GrowError(f"{path} unzips to over {MAX_UNZIPPED >> 30} GB. Zip one key's folder alone.")
            for each in members:
                with archive.open(each) as member:
                    yield path.stem / names[each], member.read(each.file_size + 1)
    except (*_ZIP_ERRORS, OSError):
        raise GrowError(f"{path} is damaged, or has a password. Unzip it, and import its files.") from None


def _is_key(path: PurePosixPath, data: bytes) -> bool:
    return path.name == KEY_FILE or bool(field(data[:4096], "grow-key"))


def _name_of(path: PurePosixPath, data: bytes) -> str:
    return field(data[:4096], "name") or path.parent.name.lower()


def _import_part(store: KeyStore, path: PurePosixPath, data: bytes) -> Imported | None:
    """None for a file with nothing to import. An error's text continues a sentence that names the file."""
    if path.name in (STATE_FILE, DEFAULT_FLAG) or (not data and path.stem in ("ledger", "record")):
        return None
    if data.startswith(_SQLITE):
        entries = _entries_in(data)
        words = {entry.word for entry in entries}
        owners = [key for key in load_all(store)[0] if any(map(key.ledger.find, words))]
        return (
            take_history(_first(owners, f"{KEY_FILE} and {LEDGER_FILE}"), b"", entries) if entries else None
        )
    if _is_key(path, data):
        return import_key(store, data, _name_of(path, data))
    if not (field(data[:4096], HISTORY) or has_entries(data)):
        raise GrowError("it is not a GROW key, nor part of one's backup.")
    owners = [key for key in load_all(store)[0] if _owns(key, data)]
    return take_history(_first(owners, "key file"), data, from_lines(data))


def _owns(key: Key, data: bytes) -> bool:
    """A bare ledger does not name its key, but its lines hold true under no other."""
    fingerprint = field(data[:4096], "fingerprint")
    return fingerprint == key.fingerprint if fingerprint else Ledger(key, None).merge(data) > 0


def _first(owners: list[Key], needed: str) -> Key:
    if not owners:
        raise GrowError(f"its key is not on this machine. Import it together with its {needed}.")
    return owners[0]


def _entries_in(database: bytes) -> list[Recorded]:
    with TemporaryDirectory() as folder:
        Path(folder, RECORD_FILE).write_bytes(database)
        try:
            return list(Record(Path(folder)).entries())
        except (GrowError, ValueError, TypeError, AttributeError):
            raise GrowError("it is damaged, or not a record of pictures.") from None


def _joined(first: Imported | None, other: Imported) -> Imported:
    if first is None:
        return other
    return replace(
        first, messages=max(first.messages, other.messages), pictures=max(first.pictures, other.pictures)
    )


def _losses(path: PurePosixPath, imported: Imported) -> Iterator[str]:
    for count, noun in ((imported.lost, "message"), (imported.lost_pictures, "recorded picture")):
        if count:
            yield (
                f"{path} is cut short or damaged, and lacks {count:,} {noun}{'s' * (count > 1)}. "
                "Make the backup again, and import that."
            )
