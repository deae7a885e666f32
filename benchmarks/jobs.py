"""Work in small jobs, each saved as it ends, so that a run can stop and go on."""

import hashlib
import json
import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from grow_core.disk import replace_file

from .settings import SETTINGS

type Row = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """What the command was given."""

    pictures: Sequence[Path]
    out: Path
    limit: int | None = None
    checkpoint: Path | None = None
    prompts: Sequence[str] = ()
    size: int = 512
    clips: Sequence[Path] = ()

    def some(self, count: int | None = None, vae: str = "sd15") -> list[Path]:
        """A setting's pictures, or `count` of them evenly spaced."""
        pictures = self.pictures[:: SETTINGS[vae].every]
        count = min(count or len(pictures), len(pictures))
        return [pictures[index * len(pictures) // count] for index in range(count)][: self.limit]


class Job:
    """A call. Its row holds the task's name, its arguments and what it returns."""

    def __init__(self, task: Callable[..., Row], **arguments: Any) -> None:
        self.task, self.arguments = task, arguments
        self.optional = False  # runs only when its variant is asked for

    @property
    def labels(self) -> Row:
        return {"task": self.task.__name__, **json.loads(json.dumps(self.arguments, default=_name))}

    @property
    def file(self) -> Path:
        digest = hashlib.sha256(json.dumps(self.arguments, default=_stamp).encode()).hexdigest()[:16]
        return Path(self.task.__module__.rpartition(".")[2], f"{self.task.__name__}-{digest}.json")


class Results:
    """A saved result stands until `--redo` replaces it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, job: Job) -> Row | None:
        path = self.folder / job.file
        return json.loads(path.read_text()) if path.exists() else None

    def save(self, job: Job, result: Row) -> None:
        path = self.folder / job.file
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, json.dumps({**job.labels, **result}, indent=1).encode())


def run(jobs: list[Job], results: Results, workers: int, threads: int, title: str) -> int:
    """Runs the jobs in fresh processes, goes on past a failure, and returns how many failed."""
    if not jobs:
        return 0
    os.environ["OMP_NUM_THREADS"] = str(threads)  # a worker reads it as it imports torch and numpy
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    failed = 0
    try:
        futures = {pool.submit(_perform, job): job for job in jobs}
        for future in tqdm(as_completed(futures), title, len(futures), unit="job", smoothing=0):
            if error := future.exception():
                tqdm.write(f"Failed: {futures[future].labels}\n{''.join(traceback.format_exception(error))}")
                failed += 1
            else:
                results.save(futures[future], future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    return failed


def where(rows: Sequence[Row], **labels: Any) -> list[Row]:
    return [row for row in rows if all(row.get(name) == value for name, value in labels.items())]


@torch.no_grad()
def _perform(job: Job) -> Row:
    start = time.perf_counter()
    return {**job.task(**job.arguments), "seconds": round(time.perf_counter() - start, 1)}


def _name(path: Path) -> str:
    return path.name


def _stamp(path: Path) -> str:
    """Tells files apart by size and first megabyte, since a checkpoint is too large to hash whole."""
    with path.open("rb") as file:
        return f"{path.name}/{path.stat().st_size}/{hashlib.sha256(file.read(1 << 20)).hexdigest()}"
