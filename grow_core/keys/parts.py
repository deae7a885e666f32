"""The files of a backup, wherever they lie: on disk, in memory, in folders or in a zip.

An error's text continues a sentence that names the file.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZipFile

from ..disk import is_folder, plain_ascii
from ..errors import GrowError
from ..record.database import RECORD_FILE
from .keyfile import KEY_FILE
from .keystore import DEFAULT_FLAG
from .ledger import LINE
from .salvage import Remains, remains_of

MAX_UNZIPPED = 1 << 30
OURS = re.compile(rb"(?m)grow-(?:key|history) |^ *(?:picture|stamp|credit) [0-9a-f]{16} |" + LINE.pattern)
_START = re.compile(rb"(?=grow-(?:key|history) +\d+ *\n)")
_CHUNK = 1 << 21  # a file is taken in so many bytes at a time, so a history may have any size
_HEADER = 4096  # bytes, within which a backup says what it holds

type Reporting = Callable[[object], AbstractContextManager[None]]


@dataclass
class Part:
    path: PurePosixPath
    open: Callable[[], IO[bytes]]
    on_disk: Path | None = None
    chosen: bool = False  # by the user, and not just found in a folder or a zip

    @cached_property
    def head(self) -> bytes:
        return next(self._chunks(4 * _HEADER), b"")

    @property
    def named_like_ours(self) -> bool:
        return self.path.suffix.lower() in (".txt", ".sqlite") or self.path.name == DEFAULT_FLAG

    def sections(self) -> Iterator[tuple[bytes, Iterator[bytes]]]:
        """Each of the backups that may be joined in a text: its header, and all its lines in pieces."""
        for _, group in groupby(self._pieces(), itemgetter(0)):
            pieces = map(itemgetter(1), group)
            first = next(pieces)
            yield first[:_HEADER], chain([first], pieces)

    @contextmanager
    def remains(self) -> Iterator[Remains]:
        """Of a record."""
        with TemporaryDirectory() as folder:
            path = self.on_disk or Path(folder, RECORD_FILE)
            if not self.on_disk:
                with _reading(), path.open("wb") as copy:
                    copy.writelines(self._chunks(_CHUNK))
            with remains_of(path) as remains:
                yield remains

    def _pieces(self) -> Iterator[tuple[int, bytes]]:
        number = 0
        for lines in self._lines():
            for index, piece in enumerate(_START.split(lines)):
                number += index > 0
                if piece.strip():
                    yield number, piece

    def _lines(self) -> Iterator[bytes]:
        """Many at a time, and never half a header."""
        rest = b""
        for chunk in self._chunks(_CHUNK):
            text = rest + plain_ascii(chunk)
            if len(rest) > _CHUNK or (len(chunk) == _CHUNK and not OURS.search(text, len(rest))):
                yield text
                raise GrowError("it goes on with something that is no backup, and the rest was not read.")
            late = _START.search(text, max(len(text) - _HEADER, 0))
            end = late.start() if late else text.rfind(b"\n") + 1
            yield text[:end]
            rest = text[end:]
        yield rest + b"\n"

    def _chunks(self, size: int) -> Iterator[bytes]:
        with _reading(), self.open() as file:
            yield from iter(partial(file.read, size), b"")


def parts_of(
    path: PurePosixPath, source: bytes | Path, archives: ExitStack, reporting: Reporting, chosen: bool = True
) -> Iterator[Part]:
    """Whatever cannot be opened goes to `reporting`, and hides nothing else."""
    with reporting(path), _reading():
        if isinstance(source, bytes):
            part = Part(path, partial(BytesIO, source), None, chosen)
        elif is_folder(source):
            for each in sorted(source.resolve().iterdir()):
                # A key's folder may be a link, but other links could lead in a circle.
                inside = is_folder(each) and (not each.is_symlink() or (each / KEY_FILE).exists())
                if _visible(each.name) and (inside or each.is_file()):
                    yield from parts_of(PurePosixPath(each.as_posix()), each, archives, reporting, False)
            return
        else:
            part = Part(path, lambda: source.open("rb"), source, chosen)
        zipped = part.head.startswith(b"PK") and (chosen or path.suffix.lower() == ".zip")
        yield from _unzipped(part, archives) if zipped else [part]


def _unzipped(part: Part, archives: ExitStack) -> list[Part]:
    """No name in it reaches the disk."""
    archive = archives.enter_context(ZipFile(archives.enter_context(part.open())))
    parts, size = [], 0
    for each in archive.infolist():
        path = PurePosixPath(part.path.with_suffix(""), each.filename.replace("\\", "/"))
        if _visible(path.name) and (member := Part(path, partial(archive.open, each))).named_like_ours:
            parts.append(member)
            size += each.file_size
    if size > MAX_UNZIPPED:
        raise GrowError(f"it unzips to over {MAX_UNZIPPED >> 30} GB. Unzip it, and import the folder.")
    return parts


def _visible(name: str) -> bool:
    """macOS adds hidden twins, and a repair leaves the damaged file."""
    return not re.fullmatch(r"\..*|damaged-.*\.bak", name)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except GrowError:
        raise
    except Exception as error:  # each of a zip's methods has errors of its own
        reason = (
            getattr(error, "strerror", None) or "it is damaged, or is a zip with a password. Try unzipping it"
        )
        raise GrowError(f"{reason}.") from None
