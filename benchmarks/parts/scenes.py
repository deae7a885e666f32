"""A marked picture of about a megapixel, in the scenes where stolen pictures turn up, and at its limits."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from grow_core import Mark, read_picture
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress import edits
from grow_core.stress.edits import Edit
from grow_core.stress.scenes import QUALITY, SCENES, Corners, Scene, shirt, staged

from ..jobs import Job, Plan, Row, where
from ..marking import finished, mark_for
from ..settings import SETTINGS
from ..tables import figure, mean, table
from ..trials import REFUSED, accepted

OTHERS = 11  # pictures around the marked one
_LIMITS: dict[str, Edit] = {
    "folds of 4 px": lambda image, rng: shirt(image, rng, (), 4).image,
    "grain of σ = 12": lambda image, rng: edits.noise(image, rng, 12 / 255),
    **{
        f"thumbnail of {side} px": lambda image, _, side=side: edits.resize(image, side / max(image.size))
        for side in (256, 200, 150)
    },
    **{
        f"crop to {area:.0%}": lambda image, rng, area=area: edits.crop(image, rng, area**0.5, area**0.5)
        for area in (0.25, 0.1, 0.04)
    },
}


def jobs(plan: Plan) -> list[Job]:
    marked = plan.some()
    return [
        *(Job(in_scenes, picture=picture, others=neighbours(plan, picture)) for picture in marked),
        *(Job(at_limits, picture=picture) for picture in marked),
    ]


def neighbours(plan: Plan, picture: Path) -> list[Path]:
    others = [other for other in plan.pictures if other != picture]
    return Random(picture.name).sample(others, min(OTHERS, len(others)))


@cache
def megapixel(picture: Path) -> Image.Image:
    return to_image(SETTINGS["sdxl"].load(picture))


def in_scenes(picture: Path, others: Sequence[Path]) -> Row:
    mark = mark_for(picture.name)
    if (pair := finished(to_pixels(megapixel(picture)), mark)) is None:
        return REFUSED
    image, around = to_image(pair.marked), [megapixel(other) for other in others]

    def trial(name: str, scene: Scene) -> Row:
        shown = staged(scene, image, Random(f"{picture.name}/{name}"), around)
        return _outcome(to_pixels(shown.image), mark, shown.corners)

    return {"edits": {name: trial(name, scene) for name, scene in SCENES.items()}}


def at_limits(picture: Path) -> Row:
    mark, rng = mark_for(picture.name), Random(picture.name)
    if (pair := finished(to_pixels(megapixel(picture)), mark)) is None:
        return REFUSED
    copies = {name: edit(to_image(pair.marked), rng) for name, edit in _LIMITS.items()}
    if large := finished(to_pixels(ImageOps.fit(megapixel(picture), (4000, 3000))), mark):
        copies["1080² of 12 MP"] = edits.crop(to_image(large.marked), rng, 1080 / 4000, 1080 / 3000)
    covered = pair
    for index in range(10):
        covered = finished(covered.marked, mark_for(f"other/{index}", ledger=1)) or covered
    copies["ten other keys on top"] = to_image(covered.marked)
    return {
        "edits": {name: _outcome(to_pixels(edits.jpeg(copy, QUALITY)), mark) for name, copy in copies.items()}
    }


def _outcome(pixels: Tensor, mark: Mark, corners: Corners | None = None) -> Row:
    reading = read_picture(pixels, mark.key)
    ours = [match for match in reading.matches if match.message == mark.message]
    return {
        "known": bool(ours),
        "wrong": sum(text != mark.message for text in reading.messages),
        "overlap": overlap(np.array(ours[0].region), corners) if ours and corners is not None else math.nan,
    }


def overlap(first: Corners, second: Corners) -> float:
    """Of two quadrilaterals: intersection over union."""
    scale, masks = 500 / max(first.max(), second.max()), []
    for corners in (first, second):
        mask = Image.new("1", (501, 501))
        ImageDraw.Draw(mask).polygon((corners * scale).ravel().tolist(), 1)
        masks.append(np.asarray(mask))
    return float((masks[0] & masks[1]).sum() / (masks[0] | masks[1]).sum())


def report(rows: list[Row]) -> list[str]:
    scenes, limits = (_by_edit(where(rows, task=task)) for task in ("in_scenes", "at_limits"))
    every = [result for results in scenes.values() for result in results]
    lines = [_line(name, results, 85) for name, results in scenes.items()] + [_line("All", every, 95)]
    return [
        f"Marked by Mark Image, placed at random and saved as JPEG {QUALITY}. Overlap is the mean "
        "intersection over union of the reported region and the true one.",
        table(["Scene", "Pictures", "Known", "Wrong texts", "Overlap"], lines),
        table(
            ["With no target", "Pictures", "Known", "Wrong texts"],
            [_line(name, results, None)[:-1] for name, results in limits.items()],
        ),
    ]


def _by_edit(rows: list[Row]) -> dict[str, list[Row]]:
    results: dict[str, list[Row]] = {}
    for row in accepted(rows):
        for name, result in row["edits"].items():
            results.setdefault(name, []).append(result)
    return results


def _line(name: str, results: list[Row], least: float | None) -> list[object]:
    return [
        name,
        len(results),
        figure(100 * mean(result["known"] for result in results), 1, "%", least),
        figure(sum(result["wrong"] for result in results), 0, most=0),
        figure(mean(result["overlap"] for result in results), 2),
    ]
