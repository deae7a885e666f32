"""Large pictures, marked at full size and read as a site would show them."""

from pathlib import Path

from grow_core import open_picture
from grow_core.signal.measures import psnr
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import fit_width, jpeg, resize

from ..jobs import Job, Plan, Row
from ..marking import finished, mark_for
from ..tables import MISS, figure, table
from ..trials import REFUSED, outcome

SIDES = (4096, 6000)


def jobs(plan: Plan) -> list[Job]:
    return [Job(posted, variant="image", picture=p, side=side) for p in plan.some(2) for side in SIDES]


def posted(variant: str, picture: Path, side: int) -> Row:
    image = to_image(open_picture(picture).pixels)
    mark = mark_for(picture.name)
    pair = finished(to_pixels(resize(image, side / max(image.size))), mark)
    if pair is None:
        return REFUSED
    shown = jpeg(fit_width(to_image(pair.marked), 1080), 75)
    return {"psnr": psnr(pair.reference / 255, pair.marked / 255), **outcome(to_pixels(shown), mark)}


def report(rows: list[Row]) -> list[str]:
    return [
        "Pictures are enlarged, marked by Mark Image, and read 1080 wide at JPEG 75.",
        table(
            ["Picture", "Long side", "PSNR", "Known", "Blind", "Wrong texts"],
            [[row["picture"], row["side"], *_cells(row)] for row in rows],
        ),
    ]


def _cells(row: Row) -> list[str]:
    if row.get("refused"):
        return [f"refused {MISS}", "", "", ""]
    known, blind = "yes" if row["known"] else f"no {MISS}", "yes" if row["blind"] else "no"
    return [figure(row["psnr"]), known, blind, figure(row["wrong"], 0, most=0)]
