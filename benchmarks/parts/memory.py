"""The peak memory of reading a 64-megapixel picture."""

from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from grow_core import Key, read_picture
from grow_core.detect.reader import BUILT_IN
from grow_core.detect.scores import Scores
from grow_core.format.constants import MAX_CELLS

from ..footprint import peak_megabytes
from ..jobs import Job, Plan, Row
from ..marking import mark_for
from ..settings import SETTINGS
from ..tables import figure, table


def jobs(plan: Plan) -> list[Job]:
    return [Job(peak, picture=plan.pictures[0])]


def peak(picture: Path) -> Row:
    pixels, key = SETTINGS["sd15"].load(picture)[:, :500, :500].repeat(1, 16, 16), mark_for(picture.name).key
    before = psutil.Process().memory_info().rss / 1e6
    return {"megabytes": peak_megabytes(lambda: _read(pixels, key), 0.001) - before}


@torch.no_grad()
def _read(pixels: Tensor, key: Key) -> None:
    """The full search. An unmarked picture seldom has the small reader score it finely, so that is added."""
    read_picture(pixels, key)
    scores = Scores(pixels, pixels.device)
    scores.patch(scores.box, np.full(2, scores.frame.side / (2 * MAX_CELLS)), BUILT_IN[0])


def report(rows: list[Row]) -> list[str]:
    lines = [["8000²", figure(row["megabytes"], 0, most=500)] for row in rows]
    return [
        "The first read of a fresh process, with the full search and the small reader. "
        "Resident memory is sampled every millisecond.",
        table(["Pixels", "Peak beyond the picture, MB"], lines),
    ]
