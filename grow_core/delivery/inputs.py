"""The pictures and clips that files, folders and patterns stand for."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import GrowError
from ..media.clips import VIDEO_FORMATS
from ..media.pictures import SUFFIXES

_SUFFIXES = SUFFIXES | VIDEO_FORMATS.keys() | {".avi", ".flv", ".wmv", ".ogv", ".mpg"}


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

    def __init__(self, paths: Iterable[Path | str]) -> None:
        self.paths = [match for path in paths for match in _expanded(Path(path))]
        self.skips: list[Failure] = []  # the entries of folders that the latest pass left out

    def __iter__(self) -> Iterator[Path | Failure]:
        self.skips = []
        for path in self.paths:
            yield from self.below(path)

    def below(self, path: Path) -> Iterator[Path | Failure]:
        """What one of `paths` stands for."""
        if not os.path.isdir(path):
            yield path
            return
        try:
            entries = [path / name for name in sorted(os.listdir(path))]
        except OSError as error:
            yield Failure(path, f"Cannot list {path}: {error.strerror}.")
            return
        for entry in entries:
            if reason := _why_skipped(entry):
                self.skips.append(Failure(entry, reason))
            else:
                yield from self.below(entry)


def _why_skipped(path: Path) -> str | None:
    if path.name.startswith("."):
        return "Its name starts with a dot, so it is hidden. Give it by name to include it."
    if os.path.isdir(path):  # a link may lead back up
        return "It is a link to a folder. Give it by name to include it." if os.path.islink(path) else None
    if path.suffix.lower() not in _SUFFIXES:
        return "Its name does not end like a picture's or a clip's. If it is one, give it by name."
    return "It is a pipe or a device." if os.path.exists(path) and not os.path.isfile(path) else None


def _expanded(path: Path) -> list[Path]:
    """Windows shells leave `*` and `?` to the program."""
    matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path).replace("[", "[[]")))
    return [Path(match) for match in matches] or [path]
