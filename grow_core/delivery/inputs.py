"""The pictures and clips that files, folders and patterns stand for."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import GrowError
from ..media.clips import VIDEO_FORMATS
from ..media.pictures import SUFFIXES

_SUFFIXES = SUFFIXES | VIDEO_FORMATS.keys()


@dataclass(frozen=True)
class Failure:
    path: Path
    reason: str

    @classmethod
    def of(cls, path: Path, error: Exception) -> "Failure":
        reason = str(error) if isinstance(error, GrowError | OSError) else repr(error)
        return cls(path, reason if str(path) in reason else f"{path}: {reason}")


class Inputs:
    """Yields pictures in a stable order, holding only the listings of the folders it is inside."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = [match for path in paths for match in _expanded(path)]
        self.skipped = 0  # entries of folders that the latest pass left out, hidden ones aside

    def __iter__(self) -> Iterator[Path | Failure]:
        self.skipped = 0
        for path in self.paths:
            yield from self.below(path)

    def below(self, path: Path) -> Iterator[Path | Failure]:
        """What one of `paths` stands for."""
        yield from self._below(path) if os.path.isdir(path) else [path]

    def _below(self, folder: Path) -> Iterator[Path | Failure]:
        try:
            names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except OSError as error:
            yield Failure(folder, f"Cannot list {folder}: {error.strerror}.")
            return
        for name in names:
            path = folder / name
            if os.path.isdir(path) and not os.path.islink(path):  # a link may lead back up
                yield from self._below(path)
            elif path.suffix.lower() in _SUFFIXES and (os.path.isfile(path) or not os.path.exists(path)):
                yield path  # a broken link is reported; a pipe would never end
            else:
                self.skipped += 1


def _expanded(path: Path) -> list[Path]:
    """Windows shells leave `*` and `?` to the program."""
    matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path).replace("[", "[[]")))
    return [Path(match) for match in matches] or [path]
