"""The peak memory of reading a 64-megapixel picture."""

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
import torch
from torch import Tensor

from grow_core import Key, read_picture
from grow_core.detect.demodulation import BUILT_IN, small_score
from grow_core.format.constants import MAX_CELLS
from grow_core.signal.frame import frame_of

from ..jobs import Job, Plan, Row
from ..marking import mark_for
from ..settings import SETTINGS
from ..tables import figure, table


def jobs(plan: Plan) -> list[Job]:
    return [Job(peak, picture=plan.pictures[0])]


def peak(picture: Path) -> Row:
    pixels, key = SETTINGS["sd15"].load(picture)[:, :500, :500].repeat(1, 16, 16), mark_for(picture.name).key
    process = psutil.Process()
    before = highest = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(_read, pixels, key)
        while wait([reading], 0.001).not_done:
            highest = max(highest, process.memory_info().rss)
        reading.result()
    return {"megabytes": (highest - before) / 1e6, "readers": len(BUILT_IN)}


@torch.no_grad()
def _read(pixels: Tensor, key: Key) -> None:
    """The full search. An unmarked picture seldom reaches a small reader, so each is then run by hand."""
    read_picture(pixels, key)
    frame = frame_of(pixels, pixels.device)
    for reader in BUILT_IN:
        small_score(reader, frame, frame.side / (2 * MAX_CELLS))


def report(rows: list[Row]) -> list[str]:
    lines = [[row["readers"], figure(row["megabytes"], 0, most=500)] for row in rows]
    return [
        "The first read of a fresh process, with the full search and every small reader, on 8000² pixels. "
        "Resident memory is sampled every millisecond.",
        table(["Small readers", "Peak beyond the picture, MB"], lines),
    ]
