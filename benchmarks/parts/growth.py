"""What does growing the mark buy, and cost? Schedules on the stand-in, against marking at the end alone."""

from pathlib import Path

import torch
from torch import Tensor

from grow_core import Mark
from grow_core.embed.pixel_writer import PixelWriter
from grow_core.embed.writer import measure
from grow_core.guidance.growth import Settings

from ..jobs import Job, Plan, Row, where
from ..marking import decoded, latent_of, mark_for
from ..measures import fidelity
from ..sampling import STEPS, finisher_for, guided, unguided
from ..settings import SETTINGS
from ..tables import average, figure, table

PICTURES = {"sd15": 12, "sdxl": 6, "taef2": 12}
SPREAD = 0.2
DEFAULT, ALONE = "early, and held", "at the end alone"
SCHEDULES = {
    DEFAULT: Settings(),
    "early, not held": Settings(hold=False),
    ALONE: Settings(start_percent=1 - 1 / STEPS, end_percent=1.0),
}


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(schedules, vae=vae, picture=p) for vae, count in PICTURES.items() for p in plan.some(count, vae)
    ]


def schedules(vae: str, picture: Path) -> Row:
    mark, centre, name = mark_for(picture.name), latent_of(vae, picture), SETTINGS[vae].vae
    reference, results = decoded(vae, unguided(centre, SPREAD)), {}
    for title, settings in SCHEDULES.items():
        run = guided(name, finisher_for(name), centre, mark, settings, SPREAD)
        marked = decoded(vae, run.latent)
        scores = {"grown": _z_score(decoded(vae, run.grown), mark), "final": _z_score(marked, mark)}
        results[title] = fidelity(reference, marked) | scores
    return {"schedules": results}


def _z_score(pixels: Tensor, mark: Mark) -> float:
    """In the decoded pixels. The reader's own figure exists only once the mark reads."""
    return float(measure(PixelWriter(pixels, torch.device("cpu")).view, mark).z_score)


def report(rows: list[Row]) -> list[str]:
    lines = []
    for vae in PICTURES:
        groups = {title: [row["schedules"][title] for row in where(rows, vae=vae)] for title in SCHEDULES}
        lines += [[SETTINGS[vae].title, title, *_cells(title, groups)] for title in groups if groups[title]]
    header = ["", "Schedule", "Pictures", "Evidence before the finish", "Final z-score", "PSNR", "Cost, dB"]
    return [
        f"The stand-in denoiser at spread {SPREAD}, {STEPS} Euler steps, against the same run unguided. "
        "Evidence is the payload's z-score in the decoded picture, over its final one on the default "
        "schedule. Cost is the PSNR lost against marking at the end alone.",
        table(header, lines),
    ]


def _cells(title: str, groups: dict[str, list[Row]]) -> list[object]:
    rows, usual = groups[title], title == DEFAULT
    return [
        len(rows),
        figure(
            100 * average(rows, "grown") / average(groups[DEFAULT], "final"), 0, "%", 50 if usual else None
        ),
        figure(average(rows, "final")),
        figure(average(rows, "psnr")),
        figure(average(groups[ALONE], "psnr") - average(rows, "psnr"), most=1 if usual else None),
    ]
