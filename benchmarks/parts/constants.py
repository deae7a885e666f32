"""An ablation of the writer's constants: Mark Image with each one put out of action."""

from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from ..jobs import Job, Plan, Row, where
from ..marking import finished, mark_for
from ..settings import SETTINGS
from ..tables import average, figure, mean, rates, table
from ..trials import accepted, trial

EDITS = ("unedited", "JPEG 25", "crop 50%", "noise 0.1", "blur 4")
NEUTRAL = {
    "allocation.OVERDRAFT": 1,
    "shaping.CREST": 1000,
    "shaping.HIDING": 0,
    "shaping.LOW_PASS": 0,
    "writer.SCATTER": 1000,
    "writer.WEAR": 0,
}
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
            f"`{constant}` = {NEUTRAL[constant]}" if constant else "As shipped",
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
