"""An ablation of the writer's constants: Mark Image with each one put out of action."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

from grow_core.embed.shaping import IN_PIXELS

from ..jobs import Job, Plan, Row, where
from ..marking import finished, mark_for
from ..settings import SETTINGS
from ..tables import average, figure, mean, rates, table
from ..trials import accepted, trial

EDITS = ("unedited", "JPEG 25", "crop 50%", "noise 0.1", "blur 4")
NEUTRAL = {
    "allocation.OVERDRAFT": 1,
    "shaping.CREST": 1000,
    "picture.IN_PIXELS": partial(IN_PIXELS, hiding=0),
    "shaping.LOW_PASS": 0,
    "writer.SCATTER": 1000,
    "writer.WEAR": 0,
}
_TITLES = {"": "As shipped", "picture.IN_PIXELS": "`hiding` = 0"}
PICTURES = {"sd15": 12, "sdxl": 4}


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(without, size=size, constant=constant, picture=picture)
        for size, count in PICTURES.items()
        for constant in ("", *NEUTRAL)
        for picture in plan.some(count)
    ]


def without(size: str, constant: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    with mock.patch(f"grow_core.embed.{constant}", NEUTRAL[constant]) if constant else nullcontext():
        pair = finished(SETTINGS[size].load(picture), mark)
    return trial(pair, mark, EDITS, picture.name)


def report(rows: list[Row]) -> list[str]:
    lines = [
        [
            f"{SETTINGS[size].side}²",
            _TITLES.get(constant) or f"`{constant}` = {NEUTRAL[constant]}",
            f"{len(accepted(group))} of {len(group)}",
            figure(average(group, "psnr")),
            figure(average(group, "ssimulacra2")),
            figure(mean(row["margin"] for row in accepted(group)), 2),
            rates(group, EDITS[1:]),
        ]
        for size in PICTURES
        for constant in ("", *NEUTRAL)
        if (group := where(rows, size=size, constant=constant))
    ]
    header = ["Area", "", "Marked", "PSNR", "SSIMULACRA2", "Margin", "Known / blind, %"]
    return [f"Edits: {'; '.join(EDITS[1:])}.", table(header, lines)]
