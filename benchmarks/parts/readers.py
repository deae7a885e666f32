"""What the small reader adds, end to end: whole reads of worn copies, with it and without."""

from pathlib import Path

from torch import Tensor

from grow_core import Mark, read_picture
from grow_core.detect.reader import BUILT_IN
from grow_core.signal.pixels import to_pixels
from grow_core.stress.edits import SUITES

from ..jobs import Job, Plan, Row
from ..marking import finished, mark_for
from ..settings import SETTINGS
from ..tables import figure, mean, table
from ..trials import REFUSED, accepted, edited

EDITS = ("JPEG 25", "crop 75%, resized back", "blur 4", "noise 0.05", *SUITES["hard"])
READERS = {"Plain score": (), "With the small reader": BUILT_IN}


def jobs(plan: Plan) -> list[Job]:
    return [Job(compare, picture=picture) for picture in plan.some()]


def compare(picture: Path) -> Row:
    mark = mark_for(picture.name)
    if (pair := finished(SETTINGS["sd15"].load(picture), mark)) is None:
        return REFUSED
    copies = edited(pair.marked, EDITS, picture.name)
    return {"edits": {name: _reads(to_pixels(image), mark) for name, image in copies}}


def _reads(pixels: Tensor, mark: Mark) -> dict[str, list[bool]]:
    """Known, then blind."""
    return {
        name: [
            mark.message in read_picture(pixels, mark.key, blind=blind, readers=readers).messages
            for blind in (False, True)
        ]
        for name, readers in READERS.items()
    }


def report(rows: list[Row]) -> list[str]:
    marked = accepted(rows)

    def rates(edits: tuple[str, ...], reader: str) -> str:
        shares = (
            mean(row["edits"][edit][reader][kind] for row in marked for edit in edits) for kind in (0, 1)
        )
        return " / ".join(figure(100 * share, 0) for share in shares)

    groups = {edit: (edit,) for edit in EDITS} | {"All": EDITS}
    lines = [[name, *(rates(edits, reader) for reader in READERS)] for name, edits in groups.items()]
    return [
        f"{len(marked)} pictures at 512², marked by Mark Image.",
        table(["Known / blind, %", *READERS], lines),
    ]
