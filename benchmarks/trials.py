"""A marked picture put through edits and read, known and blind."""

from collections.abc import Iterable, Iterator
from random import Random

from PIL import Image
from torch import Tensor

from grow_core import Mark, read_picture
from grow_core.embed.verification import READABLE
from grow_core.format.constants import CODED_BITS
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import SUITES

from .jobs import Row
from .marking import Pair
from .measures import fidelity

EDITS = {name: edit for suite in SUITES.values() for name, edit in suite.items()}
# One edit of each kind, for the parts that cannot afford them all.
HANDFUL = (
    "unedited",
    "JPEG 25",
    "resize 50%, JPEG 75",
    "crop 75%, resized back",
    "rotate 75°",
    "mirror",
    "noise 0.05",
    "blur 4",
)
REFUSED: Row = {"refused": True}


def edited(pixels: Tensor, names: Iterable[str], seed: str) -> Iterator[tuple[str, Image.Image]]:
    """With the same seed, every method meets the same crop and the same noise."""
    image = to_image(pixels)
    return ((name, EDITS[name](image, Random(f"{seed}/{name}"))) for name in names)


def outcome(pixels: Tensor, mark: Mark) -> Row:
    """A blind read has fewer words to match, so it is skipped where the ledger finds nothing."""
    known = read_picture(pixels, mark.key)
    blind = read_picture(pixels, mark.key, blind=True).messages if known.found else []
    return {
        "found": known.found,
        "known": mark.message in known.messages,
        "blind": mark.message in blind,
        "wrong": sum(text != mark.message for text in known.messages + blind),
        "reader": known.matches[0].reader if known.found else None,
        "correlation": known.matches[0].correlation if known.found else None,
    }


def trial(pair: Pair | None, mark: Mark, names: Iterable[str], seed: str) -> Row:
    if pair is None:
        return REFUSED
    edits = {name: outcome(to_pixels(image), mark) for name, image in edited(pair.marked, names, seed)}
    margins = {
        "margin": pair.margin,
        "read": (edits["unedited"]["correlation"] or 0) * CODED_BITS**0.5 / READABLE,
    }
    return {**fidelity(pair.reference, pair.marked), **margins, "passes": pair.passes, "edits": edits}


def accepted(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not row.get("refused")]


def wrong_texts(rows: Iterable[Row]) -> int:
    return sum(result["wrong"] for row in accepted(rows) for result in row["edits"].values())
