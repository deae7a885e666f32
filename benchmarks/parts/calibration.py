"""Is the p-value honest? The share of trials without the key at p ≤ x must not exceed x."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.stats import binom
from torch import Tensor

from grow_core import Key, read_picture
from grow_core.detect.demodulation import demodulate, plain_score
from grow_core.detect.significance import THRESHOLD, judge, log_tail
from grow_core.detect.synchronisation import Synchroniser
from grow_core.detect.through_vae import read_through
from grow_core.format.code import Floats, encode
from grow_core.format.constants import CELL
from grow_core.format.pattern import Pattern, pattern_for
from grow_core.signal.frame import Frame, frame_of
from grow_core.signal.geometry import Geometry
from grow_core.signal.pixels import to_image, to_pixels

from ..jobs import Job, Plan, Row, where
from ..marking import LEDGER, decoded, finished, guided, latent_of, mark_for, secret_for, to_bytes
from ..settings import SETTINGS
from ..tables import MISS, table

ALPHAS = (0.1, 0.01, 0.001, 0.0001, THRESHOLD)
BATCHES = 25
KEYS = 20  # in a batch
SCRAMBLES = 100  # for each key and each of two readers
SEARCH_EVERY = 10
READS = 14  # in a batch, of each of six kinds
SIDE = 256
PATTERNS = ("flat", "striped", "halftone", "checked")
_CPU = torch.device("cpu")


def jobs(plan: Plan) -> list[Job]:
    pictures = plan.some()
    return [
        Job(task, vae="sd15", picture=pictures[batch % len(pictures)], batch=batch)
        for task in (wrong_keys, full_reads)
        for batch in range(BATCHES)[: plan.limit]
    ]


@dataclass(frozen=True)
class _Encoded:
    """A VAE that already has its answer."""

    latent: Tensor

    def encode(self, pixels: Tensor) -> Tensor:
        return self.latent


def wrong_keys(vae: str, picture: Path, batch: int) -> Row:
    mark = mark_for(picture.name)
    latent, *_ = guided(vae, "sampler", latent_of(vae, picture), mark)
    frame, known = frame_of(decoded(vae, latent), _CPU), mark.key.ledger.words()
    codeword = encode(np.array([mark.word], np.uint64))[0]
    rng = np.random.default_rng(batch)
    found = defaultdict(list)
    for index in range(KEYS):
        pattern = pattern_for(Key("wrong", secret_for(f"wrong/{batch}/{index}")), _CPU)
        for soft in _soft_values(frame, latent, pattern):
            scrambles = rng.choice(np.array([-1, 1], np.float32), (SCRAMBLES, *pattern.signs.shape))
            scrambles[0] = pattern.signs.numpy()
            for turn, signs in enumerate(scrambles):
                found["Verdict"].append(judge(soft, signs, known, turn % SEARCH_EVERY == 0).p_value)
                found["One attempt's bound"].append(
                    math.exp(log_tail(soft, float(soft * signs[0] @ codeword)))
                )
    return _tallies(found)


def _soft_values(frame: Frame, latent: Tensor, pattern: Pattern) -> list[Floats]:
    """Of unit norm: from the latent, and from the picture at the shift that this key's pilot likes best."""
    corner = Geometry(torch.eye(2) / CELL, torch.tensor([frame.width, frame.height]) / (2 * CELL), 0.0)
    geometry = Synchroniser(frame, pattern).at_cell(CELL)[0]
    softs = (
        read_through(_Encoded(latent), frame, corner, pattern),
        demodulate(plain_score(frame, CELL / 2), frame, geometry, pattern),
    )
    return [soft / np.linalg.norm(soft) for soft in softs]


def full_reads(vae: str, picture: Path, batch: int) -> Row:
    pixels = to_pixels(to_image(SETTINGS[vae].load(picture)).resize((384, 384), Image.Resampling.LANCZOS))
    pair = finished(pixels, mark_for(picture.name))
    rng = np.random.default_rng(batch)
    found = defaultdict(list)
    for index in range(READS):
        cases = {"unmarked": pixels, **{kind: synthetic(kind, rng) for kind in PATTERNS}}
        if pair:
            cases["another key's"] = pair.marked
        for kind, case in cases.items():
            key = mark_for(f"wrong/{batch}/{index}/{kind}", ledger=10).key
            found[kind].append(read_picture(case, key).p_value)
    return _tallies(found)


def synthetic(kind: str, rng: np.random.Generator) -> Tensor:
    """A pattern in two colours, at a random angle or none, with a period in or near the mark's band."""
    angle, period = rng.choice([0, rng.uniform(0, math.pi)]), 2 ** rng.uniform(2, 6)
    y, x = np.mgrid[:SIDE, :SIDE] * (2 * math.pi / period)
    across = np.cos(x * math.cos(angle) + y * math.sin(angle))
    down = np.cos(y * math.cos(angle) - x * math.sin(angle))
    inked = {
        "flat": np.zeros_like(x, bool),
        "striped": across > 0,
        "halftone": across + down > np.linspace(-2, 2, SIDE),
        "checked": across * down > 0,
    }[kind]
    return to_bytes(torch.from_numpy(np.where(inked, *rng.random((2, 3, 1, 1)))))


def _tallies(found: dict[str, list[float]]) -> Row:
    return {
        "tallies": {
            name: [len(values), *(sum(value <= alpha for value in values) for alpha in ALPHAS)]
            for name, values in found.items()
        }
    }


def report(rows: list[Row]) -> list[str]:
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1 + len(ALPHAS), int))
    for row in where(rows, task="wrong_keys"):
        for name, tally in row["tallies"].items():
            totals[name] += tally
    for row in where(rows, task="full_reads"):
        for name, tally in row["tallies"].items():
            totals["Full reads, all"] += tally
            totals[f"Full reads, {name}"] += tally
    lines = [
        [name, f"{trials:,}", *(_share(count, trials, x) for count, x in zip(counts, ALPHAS, strict=True))]
        for name, (trials, *counts) in totals.items()
    ]
    return [
        f"**Wrong-key trials.** Each batch takes one marked SD latent and {KEYS} wrong keys. Each key gives "
        "real soft values twice, from the latent and from the decoded picture, and each of those is judged "
        f"under {SCRAMBLES} sets of scrambling signs: the key's own, then fresh random ones. So the signs "
        f"change with every trial, and the carriers and shift with every {2 * SCRAMBLES}. The verdict has a "
        f"ledger of {LEDGER:,}, and one trial in {SEARCH_EVERY} also searches all words. It pays for every "
        "word and attempt, so it is far under its limit; one attempt's bound, on one fixed word, is the "
        "sharper test.",
        "**Full reads** are whole calls of the reader, each with a new key and a ledger of 10, on pictures "
        f"of 384² and patterns of {SIDE}². A miss is a count that chance gives under once in 1,000 runs, or "
        "any false match.",
        table(["", "Trials", *(f"Share with p ≤ {alpha:g}" for alpha in ALPHAS)], lines),
    ]


def _share(count: int, trials: int, alpha: float) -> str:
    allowed = 0 if alpha == THRESHOLD else binom.isf(1e-3, trials, alpha)
    return f"{count / trials:.2g}" + f" {MISS}" * int(count > allowed)
