"""Writes that survive a kill, a full disk and other processes, on any platform."""

import hashlib
import json
import os
import re
import secrets
import stat
import sys
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from .errors import GrowError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_NOT_TEXT = bytes(byte for byte in range(256) if byte not in b"\t\n\r" and not 0x20 <= byte <= 0x7E)
_WHITE_SPACE = bytes.maketrans(b"\t\r", b" \n")
_ABANDONED_SECONDS = 600  # a draft untouched for this long has lost its writer


def plain_ascii(data: bytes) -> bytes:
    """Undo what an editor does to an ASCII file: a byte-order mark, CRs, tabs, the zeros of UTF-16."""
    return data.translate(_WHITE_SPACE, _NOT_TEXT)


def to_json(value: object) -> str:
    """Bytes go in Base64."""
    return json.dumps(value, default=lambda data: b64encode(data).decode())


def checked_line(kind: str, members: dict[str, Any]) -> bytes:
    text = to_json(members).encode()
    return b"%s %s %s\n" % (kind.encode(), _check(text), text)


def checked_lines(kind: str, data: bytes) -> Iterator[dict[str, Any]]:
    """The members of each such line that is whole."""
    for check, text in re.findall(rb"(?m)^ *%s ([0-9a-f]{16}) (\{.*\})" % kind.encode(), plain_ascii(data)):
        if _check(text) == check:
            with suppress(ValueError, RecursionError):
                yield json.loads(text)


def _check(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:16].encode()


def now() -> str:
    """As ledgers and records hold a time."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_reserved(name: str) -> bool:
    """Whether Windows takes this name for a device's."""
    return bool(re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name, re.IGNORECASE))


def make_private_folder(path: Path, exist_ok: bool = False) -> None:
    """On Windows, mode 0o700 would close a folder made as administrator to the same user's normal runs."""
    path.mkdir(0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=exist_ok)


def append_lines(path: Path, lines: bytes) -> None:
    """Append durably to an owner-only file, starting a fresh line if the last one was torn."""
    with open(path, "a+b", opener=_owner_only) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" + lines if torn else lines)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


def replace_file(path: Path, data: bytes | memoryview, private: bool = False) -> None:
    """Put `data` at `path` whole, or leave what was there."""
    with writing(path, private, replace=True) as file:
        file.write(data)


def create_file(path: Path, data: bytes | memoryview, private: bool = False) -> None:
    """Put `data` at `path` whole. A name that is taken, however lately, raises FileExistsError."""
    with writing(path, private) as file:
        file.write(data)


@contextmanager
def writing(path: Path, private: bool = False, replace: bool = False) -> Iterator[BinaryIO]:
    """A draft, which takes its name once it is whole. Those that killed writers left are cleared away."""
    for old in path.parent.glob(f".grow-{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    draft = path.with_name(f".grow-{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=_owner_only if private else None) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replace:
            os.replace(draft, path)
        else:
            try:
                os.link(draft, path)
            except OSError:  # FAT and some network drives have no links: claim the name, then fill it
                open(path, "xb").close()
                os.replace(draft, path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def damaged_name(path: Path) -> Path:
    """Where a damaged file is kept."""
    return path.with_name(f"damaged-{path.stem}-{secrets.token_hex(4)}.bak")


def contents(path: Path) -> bytes:
    """Empty if there is no such file. Any other failure raises."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, it raises if it is not allowed to look."""
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def explained(
    action: str, remedy: str = "Check that the disk has room and the folder is writable"
) -> Iterator[None]:
    """Turns the system's error into one for the user."""
    try:
        yield
    except OSError as error:
        raise GrowError(f"Cannot {action}: {error.strerror}. {remedy}, then try again.") from error


def sync_folder(folder: Path) -> None:
    """Make a new name in `folder` durable."""
    with suppress(OSError):  # Windows and some network drives cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other threads and processes. The system frees the lock if its holder dies."""
    with open(path, "ab", opener=_owner_only) as file:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
            try:
                yield
            finally:
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
