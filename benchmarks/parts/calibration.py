"""Is the p-value honest? The share of trials without the key at p ≤ x must not exceed x."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import ImageOps
from scipy.stats import binom
from torch import Tensor

from grow_core import Key, read_picture
from grow_core.detect.demodulation import Alignment
from grow_core.detect.pilot import pilot_for
from grow_core.detect.scores import Scores
from grow_core.detect.search import Search
from grow_core.detect.significance import THRESHOLD, judge, log_tail, signed
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.scenes import SCENES, staged

from ..decoy import Decoy
from ..jobs import Job, Plan, Row
from ..marking import LEDGER, finished, mark_for, secret_for, to_bytes
from ..settings import SETTINGS
from ..tables import MISS, table
from .scenes import megapixel, neighbours

ALPHAS = (0.1, 0.01, 0.001, 0.0001, THRESHOLD)
BATCHES = 25
KEYS = 40  # in a batch
SCRAMBLES = 100  # for each key
SEARCH_EVERY = 10
READS = 6  # in a batch, of each of six kinds
SCENE_BATCHES = 144  # each has every scene once
DECOY_BATCHES = 8
SIDE = 256
PATTERNS = ("flat", "striped", "halftone", "checked")


def jobs(plan: Plan) -> list[Job]:
    pictures = plan.some()

    def batches(count: int) -> list[tuple[int, Path]]:
        return [(batch, pictures[batch % len(pictures)]) for batch in range(count)[: plan.limit]]

    return [
        *(
            Job(task, picture=picture, others=neighbours(plan, picture), batch=batch)
            for task, count in ((decoy_scenes, DECOY_BATCHES), (unmarked_scenes, SCENE_BATCHES))
            for batch, picture in batches(count)
        ),
        *(
            Job(task, picture=picture, batch=batch)
            for task in (wrong_keys, full_reads)
            for batch, picture in batches(BATCHES)
        ),
    ]


def wrong_keys(picture: Path, batch: int) -> Row:
    mark, pixels = mark_for(picture.name), SETTINGS["sd15"].load(picture)
    pair = finished(pixels, mark)
    scores = Scores(pair.marked if pair else pixels, pixels.device)
    search, known, rng = (
        Search(scores, None, lambda: None),
        mark.key.ledger.words(),
        np.random.default_rng(batch),
    )
    found = defaultdict(list)
    for index in range(KEYS):
        pilot = pilot_for(Key("wrong", secret_for(f"wrong/{batch}/{index}")))
        geometry = search.native(pilot)
        soft = Alignment(scores.at(geometry, scores.box), geometry).demodulate(pilot.pattern)
        soft /= np.linalg.norm(soft)
        scrambles = rng.choice(np.array([-1, 1], np.float32), (SCRAMBLES, *pilot.pattern.signs.shape))
        scrambles[0] = pilot.pattern.signs.numpy()
        for turn, signs in enumerate(scrambles):
            found["One attempt"].append(judge(soft, signs, known, turn % SEARCH_EVERY == 0).p_value)
            found["One word's bound"].append(
                math.exp(log_tail(soft, float(soft @ signed(mark.word, signs[0]))))
            )
    return tallies(found)


def unmarked_scenes(picture: Path, others: Sequence[Path], batch: int) -> Row:
    image, around = megapixel(picture), [megapixel(other) for other in others]
    key, rng = mark_for(f"scenes/{batch}").key, Random(batch)
    scenes = (staged(scene, image, rng, around).image for scene in SCENES.values())
    return tallies({"Unmarked scenes": [read_picture(to_pixels(scene), key).p_value for scene in scenes]})


def decoy_scenes(picture: Path, others: Sequence[Path], batch: int) -> Row:
    mark, rng = mark_for(f"decoy/{batch}"), Random(-batch)
    pair = finished(to_pixels(megapixel(picture)), mark)
    image, around = (
        to_image(pair.marked) if pair else megapixel(picture),
        [megapixel(other) for other in others],
    )
    found = []
    for name, scene in SCENES.items():
        decoy = Decoy(secret_for(f"decoy/{batch}"), name)
        decoy.ledger.merge(mark.key.ledger.dump())
        found.append(read_picture(to_pixels(staged(scene, image, rng, around).image), decoy).p_value)
    return tallies({"Marked scenes, decoy key": found})


def full_reads(picture: Path, batch: int) -> Row:
    pixels = to_pixels(ImageOps.fit(megapixel(picture), (384, 384)))
    pair = finished(pixels, mark_for(picture.name))
    rng = np.random.default_rng(batch)
    found = defaultdict(list)
    for index in range(READS):
        cases = {"unmarked": pixels, **{kind: synthetic(kind, rng) for kind in PATTERNS}}
        if pair:
            cases["another key's"] = pair.marked
        key = mark_for(f"wrong/{batch}/{index}", ledger=10).key
        for kind, case in cases.items():
            found[f"Small pictures, {kind}"].append(read_picture(case, key).p_value)
    return tallies(found)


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


def tallies(found: dict[str, list[float]]) -> Row:
    return {
        "tallies": {
            name: [len(values), *(sum(value <= alpha for value in values) for alpha in ALPHAS)]
            for name, values in found.items()
        }
    }


def report(rows: list[Row]) -> list[str]:
    return [
        "**Scenes** are whole reads of every scene of the suite, grids and pages of text among them, with a "
        f"ledger of {LEDGER:,}. Unmarked ones have a new key for each {len(SCENES)}. A decoy key has the "
        "pilot, the carriers and the ledger of the key that marked the picture, and its own scrambling "
        "signs: the search locks, and only the bound stands in the way of a false match.",
        "**One attempt** takes the soft values of a marked picture under a wrong key, and judges them under "
        f"{SCRAMBLES} sets of signs, as if it were a read's only attempt. One trial in {SEARCH_EVERY} also "
        "searches all words. The bound on one fixed word is the sharpest test.",
        f"**Small pictures** are whole reads at 384², and of patterns of {SIDE}², with a ledger of 10. "
        "A miss is a count that chance gives under once in 1,000 runs, or a false match in a whole read.",
        tally_table(rows),
    ]


def tally_table(rows: list[Row]) -> str:
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1 + len(ALPHAS), int))
    for row in rows:
        for name, tally in row["tallies"].items():
            totals[name] += tally
    lines = [
        [name, f"{trials:,}", *(_share(count, trials, x) for count, x in zip(counts, ALPHAS, strict=True))]
        for name, (trials, *counts) in totals.items()
    ]
    return table(["", "Trials", *(f"Share with p ≤ {alpha:g}" for alpha in ALPHAS)], lines)


def _share(count: int, trials: int, alpha: float) -> str:
    allowed = 0 if alpha == THRESHOLD and trials * alpha < 0.01 else binom.isf(1e-3, trials, alpha)
    return f"{count / trials:.2g}" + f" {MISS}" * int(count > allowed)
