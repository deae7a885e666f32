"""Errors that nobody foresaw. The user still learns which file was in hand, and what was written."""

import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import time

from ..errors import GrowError
from .console import complain, note

_NAMED = 5  # files, after which the rest are counted
_TICK = 0.02  # seconds by which a file's time may lag the clock


class Fault(GrowError):
    def report(self) -> None:
        for line in "".join(traceback.format_exception(self.__cause__)).splitlines():
            note(line)
        complain(str(self))


@contextmanager
def working_on(sources: Sequence[Path], targets: Sequence[Path]) -> Iterator[None]:
    """`targets` are the files and folders in which the work may write."""
    start = time() - _TICK
    try:
        yield
    except (GrowError, OSError):
        raise
    except Exception as error:
        written = [file for target in targets for file in _files(target) if file.lstat().st_mtime >= start]
        outcome = f"Written before that: {_listed(written)}." if written else "Nothing was written."
        raise Fault(f"GROW met an unexpected error on {_listed(sources)}: {error!r}. {outcome}") from error


def _files(target: Path) -> list[Path]:
    below = [Path(folder, name) for folder, _, names in os.walk(target) for name in names]
    return [target] if os.path.isfile(target) else sorted(below)


def _listed(paths: Sequence[Path]) -> str:
    rest = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return ", ".join(map(str, paths[:_NAMED])) + rest
