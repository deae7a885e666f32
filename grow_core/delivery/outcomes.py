"""What became of each file of a delivery, in a sentence and as a table."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import GrowError
from ..media.pictures import write_file

type State = Literal["marked", "to mark", "already done", "outdated", "failed", "skipped", "without original"]

_HEADER = "recipient,copy,sha256,original,state,problem"


@dataclass(frozen=True)
class Outcome:
    state: State
    source: Path | None
    copy: Path | None = None
    message: str = ""
    problem: str = ""  # a sentence that names the file, unless all is well
    sha256: str = ""  # of the copy
    psnr: float | None = None
    notes: tuple[str, ...] = ()  # what a new copy does not keep

    @property
    def failed(self) -> bool:
        return self.state in ("failed", "outdated")


def summary(outcomes: Iterable[Outcome]) -> str:
    counts = Counter[str]({"marked": 0, "already done": 0, "failed": 0})
    counts.update(each.state for each in outcomes)
    return ", ".join(f"{count:,} {state}" for state, count in counts.items()) + "."


def check_manifest(path: Path) -> None:
    """Only an earlier manifest is replaced: the name could be that of the list of recipients."""
    if path.exists() and not (path.is_file() and path.read_bytes()[3:].startswith(_HEADER.encode())):
        raise GrowError(f"{path} exists, and is not a manifest. Give the manifest another name.")


def write_manifest(outcomes: Iterable[Outcome], path: Path) -> None:
    """A CSV file of who got which copy. A quote before a cell keeps a spreadsheet from running it."""
    check_manifest(path)
    writer = csv.writer(text := io.StringIO())
    writer.writerow(_HEADER.split(","))
    for each in outcomes:
        row = each.message, each.copy, each.sha256, each.source, each.state, each.problem
        cells = (str(cell or "") for cell in row)
        writer.writerow(f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell for cell in cells)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, text.getvalue().encode("utf-8-sig", "replace"), force=True)
