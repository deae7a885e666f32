"""Writes that survive a kill, a full disk and other processes, on any platform."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_NOT_TEXT = bytes(byte for byte in range(256) if byte != 0x0A and not 0x20 <= byte <= 0x7E)


def plain_ascii(data: bytes) -> bytes:
    """Undo what an editor adds to an ASCII file: a byte-order mark, CRs, the zeros of UTF-16."""
    return data.translate(None, _NOT_TEXT)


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
    draft = path.with_name(f".grow-{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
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
