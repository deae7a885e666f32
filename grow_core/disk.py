"""Writes that survive a kill, a full disk and other processes, on any platform."""

import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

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


def now() -> str:
    """As ledgers and records hold a time."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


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


def touch_private(path: Path) -> None:
    """Make sure that a file exists. A new one is owner-only."""
    with suppress(FileExistsError):  # closing one that exists would drop this process's locks on it
        open(path, "xb", opener=_owner_only).close()
        sync_folder(path.parent)


def create_private(path: Path, data: bytes) -> None:
    """Write a new owner-only file durably. A name that is taken, even by a link, is an error."""
    open(path, "xb", opener=_owner_only).close()
    try:
        append_lines(path, data)
    except BaseException:
        path.unlink()  # half a backup must not pass for one
        raise


def replace_file(path: Path, data: bytes | memoryview) -> None:
    """Put `data` at `path` whole, or leave what was there."""
    with _draft(path, data) as draft:
        os.replace(draft, path)


def create_file(path: Path, data: bytes | memoryview) -> None:
    """Put `data` at `path` whole. A name that is taken, however lately, raises FileExistsError."""
    with _draft(path, data) as draft:
        try:
            os.link(draft, path)
        except OSError:  # FAT and some network drives have no links: claim the name, then fill it
            open(path, "xb").close()
            os.replace(draft, path)


@contextmanager
def _draft(path: Path, data: bytes | memoryview) -> Iterator[Path]:
    """A finished file beside `path`. Those that killed writers left there are cleared away."""
    for old in path.parent.glob(f".grow-{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    draft = path.with_name(f".grow-{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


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
