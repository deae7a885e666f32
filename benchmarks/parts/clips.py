"""Clips: what reads after reposting, how steady the mark is, and whether the p-value is honest."""

import io
import math
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from torch import Tensor

from grow_core import (
    ClipReading,
    Frames,
    Key,
    Mark,
    TooPlainError,
    mark_frames,
    mark_picture,
    open_clip,
    read_clip,
    read_picture,
    save_marked_clip,
)
from grow_core.media.clips import decode_clip
from grow_core.signal.pixels import to_pixels
from grow_core.signal.whitening import luma

from ..decoy import Decoy
from ..footage import MOTIONS, RATE, REPOSTS, Footage, Repost, footage, frames_in, write
from ..jobs import Job, Plan, Row, where
from ..marking import LEDGER, mark_for, secret_for
from ..measures import blotch
from ..tables import figure, mean, table
from . import calibration

COUNTS = {"480p": 12, "720p": 6}
MASTER = 14  # the CRF of the file that is marked
EXCERPT = (1.25, 3.25)  # seconds of the longer edit
BATCHES, KEYS = 12, 5


def jobs(plan: Plan) -> list[Job]:
    made = [
        Job(reposted, source=picture, size=size, motion=motion)
        for size, count in COUNTS.items()
        for picture, motion in zip(plan.some(count), cycle(MOTIONS))
    ]
    real = [
        Job(reposted, source=clip, size=_size_of(clip), motion="real") for clip in plan.clips[: plan.limit]
    ]
    return [
        *made,
        *real,
        *(
            Job(steadiness, picture=picture, motion=motion)
            for picture in plan.some(6)
            for motion in ("pan", "still")
        ),
        *(Job(unmarked, picture=picture, batch=batch) for batch, picture in enumerate(plan.some(BATCHES))),
    ]


def _size_of(path: Path) -> str:
    with open_clip(path) as clip:
        return "720p" if min(clip.size) >= 720 else "480p"


def reposted(source: Path, size: str, motion: str) -> Row:
    mark, original = mark_for(f"{source.name}/{size}"), footage(source, size, motion)
    with TemporaryDirectory() as folder:
        master, copy = Path(folder, "master.mp4"), Path(folder, "marked.mp4")
        write(str(master), original, "h264", MASTER)
        try:
            with open_clip(master) as clip:
                psnr = save_marked_clip(clip, mark, copy).psnr
        except TooPlainError:
            return {"psnr": math.nan, "reads": {}}
        frames = frames_in(io.BytesIO(copy.read_bytes()))
    reads = {name: _outcome(repost(frames), mark) for name, repost in REPOSTS.items()}
    others = [ImageOps.flip(frame) for frame in original[: round(EXCERPT[0] * RATE)]]
    edit = [*others, *frames[7:][: round((EXCERPT[1] - EXCERPT[0]) * RATE)], *others]
    reads["two seconds within a longer edit"] = _outcome(Repost()(edit), mark, EXCERPT)
    singles = [read_picture(to_pixels(frame), mark.key, works=False).message for frame in frames[5::9]]
    return {"psnr": psnr, "reads": reads, "singles": [singles.count(mark.message), len(singles)]}


def _outcome(file: io.BytesIO, mark: Mark, truth: tuple[float, float] | None = None) -> Row:
    with decode_clip(file, Path("repost")) as clip:
        known, blind = read_clip(clip, mark.key), read_clip(clip, mark.key, blind=True, works=False)
    return {
        "kbit": 8 * len(file.getvalue()) / 1000 / known.duration,
        "known": known.message == mark.message,
        "blind": blind.message == mark.message,
        "named": any(match.work for match in known.matches),
        "wrong": len({*known.messages, *blind.messages} - {mark.message}),
        "off": _seconds_off(known, truth or (0, known.duration)) if known.found else math.nan,
    }


def _seconds_off(reading: ClipReading, truth: tuple[float, float]) -> float:
    """Marked time that was not reported, and reported time that was not marked."""
    times = reading.matches[0].times
    shared = sum(max(0, min(stop, truth[1]) - max(start, truth[0])) for start, stop in times)
    return sum(stop - start for start, stop in times) + truth[1] - truth[0] - 2 * shared


def steadiness(picture: Path, motion: str) -> Row:
    """One second of each, against the frames that it was made from."""
    mark, images = mark_for(picture.name), footage(picture, "480p", motion, 2 * RATE)
    original = _batch(images)
    try:
        versions = {
            "Mark Video": mark_frames(original, mark, RATE)[0][RATE:],
            "Mark Image on each frame": torch.stack(
                [
                    mark_picture(frame, mark_for(picture.name, 1), out=torch.empty_like(frame)).pixels
                    for frame in original[RATE:]
                ]
            ),
        }
    except TooPlainError:
        return {"versions": {}}
    versions["H.264 at CRF 23, unmarked"] = _batch(frames_in(Repost()(images)))[RATE:]
    return {"versions": {name: _steadiness(original[RATE:], frames) for name, frames in versions.items()}}


def _batch(images: Footage) -> Tensor:
    return torch.stack([to_pixels(image) for image in images])


def _steadiness(original: Tensor, frames: Tensor) -> Row:
    change = gaussian_filter(luma(frames.float() - original).numpy(), (0, 2, 2))
    return {
        "flicker": float(np.diff(change, axis=0).std()),
        "standing": float(change.mean(0).std()),
        "blotch": blotch(original.float().mean(0), frames.float().mean(0)),
    }


def unmarked(picture: Path, batch: int) -> Row:
    """Whole reads of five seconds at 8 frames a second, without the key that would be needed."""
    rate, mark, rng = 8, mark_for(f"clips/{batch}"), np.random.default_rng(batch)
    images = footage(picture, "480p", MOTIONS[batch % len(MOTIONS)], 5 * RATE)[:: RATE // rate]
    moving = _batch(
        frames_in(Repost(rate=rate)([each.resize((416, 288), Image.Resampling.LANCZOS) for each in images]))
    )
    pattern = calibration.synthetic(calibration.PATTERNS[1 + batch % 3], rng)
    cases = {
        "Unmarked, moving": moving,
        "Unmarked, still": moving[:1].expand_as(moving),
        "Unmarked, still stripes, halftones and checks": pattern.expand(len(moving), -1, -1, -1),
    }
    try:
        marked = mark_frames(moving, mark, rate)[0]
        cases |= {
            "Marked, moving, decoy key": marked,
            "Marked, still, decoy key": marked[:1].expand_as(marked),
        }
    except TooPlainError:
        pass
    found = defaultdict(list)
    for index in range(KEYS):
        for name, frames in cases.items():
            key = (
                _decoy(mark, batch, f"{name}/{index}")
                if "decoy" in name
                else mark_for(f"clips/{batch}/{index}").key
            )
            found[name].append(read_clip(Frames(frames, rate), key).p_value)
    return calibration.tallies(found)


def _decoy(mark: Mark, batch: int, salt: str) -> Key:
    decoy = Decoy(secret_for(f"clips/{batch}"), salt)
    decoy.ledger.merge(mark.key.ledger.dump())
    return decoy


def report(rows: list[Row]) -> list[str]:
    sections = ((_survival, "reposted"), (_steady, "steadiness"), (_calibration, "unmarked"))
    return [block for section, task in sections if (own := where(rows, task=task)) for block in section(own)]


def _survival(rows: list[Row]) -> list[str]:
    """A clip that was refused counts as not read."""
    marked = [row for row in rows if row["reads"]]

    def line(name: str) -> list[str]:
        reads, target = (
            [row["reads"][name] for row in marked],
            REPOSTS[name].target if name in REPOSTS else None,
        )
        known, blind, named = (
            100 * sum(read[kind] for read in reads) / len(rows) for kind in ("known", "blind", "named")
        )
        off, wrong = mean(read["off"] for read in reads), sum(read["wrong"] for read in reads)
        return [
            name,
            figure(mean(read["kbit"] for read in reads), 0),
            figure(known, 0, least=target),
            figure(blind, 0),
            figure(named, 0),
            figure(off, 2),
            figure(wrong, 0, most=0),
        ]

    read, tried = (sum(row["singles"][index] for row in marked) for index in (0, 1))
    sizes = ", ".join(f"{len(where(rows, size=size))} at {size}" for size in COUNTS)
    return [
        f"{len(rows)} clips of three seconds ({sizes}; {len(where(rows, motion='real'))} real), of which "
        f"{len(rows) - len(marked)} were refused. "
        f"The mark's mean PSNR is {figure(mean(row['psnr'] for row in rows))} dB. "
        f"Of {tried} single frames of the marked files, {read} read. The ledger holds {LEDGER:,}.",
        table(
            ["Repost", "kbit/s", "Known", "Blind", "Named", "Times off, s", "Wrong texts"],
            map(line, marked[0]["reads"] if marked else ()),
        ),
    ]


def _steady(rows: list[Row]) -> list[str]:
    lines = []
    for motion in ("pan", "still"):
        clips = [row["versions"] for row in where(rows, motion=motion) if row["versions"]]
        for name in clips[0] if clips else ():
            means = (
                mean(clip[name][measure] for clip in clips) for measure in ("flicker", "standing", "blotch")
            )
            lines.append([f"{motion}, {len(clips)} clips", name, *(figure(each, 2) for each in means)])
    return [
        "The change in luma is blurred by σ = 2. Flicker is the RMS of its step from frame to frame, and the "
        "standing pattern the RMS of its mean over a second, both in levels. "
        "Blotch is that of the second's mean frame.",
        table(["", "", "Flicker", "Standing pattern", "Blotch"], lines),
    ]


def _calibration(rows: list[Row]) -> list[str]:
    return ["Whole reads of five seconds, without the key.", calibration.tally_table(rows)]
