"""Mark Image on the kinds of picture that hide least."""

from random import Random

import numpy as np
import torch

from grow_core import TooPlainError, mark_picture
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import SUITES

from ..drawings import DRAWINGS, on_page
from ..jobs import Job, Plan, Row, where
from ..marking import Pair, mark_for
from ..tables import average, figure, rates, table
from ..trials import REFUSED, accepted, trial, wrong_texts

SIDES = (512, 1024)
SEEDS = 3
EDITS = (*SUITES["light"], *SUITES["posting"])


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(drawn, kind=kind, side=side, seed=seed)
        for side in SIDES
        for kind in DRAWINGS
        for seed in range(SEEDS)[: plan.limit]
    ]


def drawn(kind: str, side: int, seed: int) -> Row:
    name = f"{kind}/{side}/{seed}"
    image, mark = DRAWINGS[kind](side, Random(name)).convert("RGBA"), mark_for(name)
    alpha = image.getchannel("A")
    try:
        result = mark_picture(
            to_pixels(image.convert("RGB")), mark, alpha=torch.tensor(np.array(alpha)) / 255
        )
    except TooPlainError:
        return REFUSED
    marked = to_image(result.pixels)
    marked.putalpha(alpha)
    pair = Pair(to_pixels(on_page(image, "white")), to_pixels(on_page(marked, "white")), result.margin)
    return trial(pair, mark, EDITS, name)


def report(rows: list[Row]) -> list[str]:
    lines = [
        [
            kind,
            f"{side}²",
            f"{len(accepted(group))} of {len(group)}",
            figure(average(group, "ssimulacra2")),
            figure(average(group, "butteraugli"), 2),
            *(rates(group, list(SUITES[suite])) for suite in ("light", "posting")),
            wrong_texts(group),
        ]
        for kind in DRAWINGS
        for side in SIDES
        if (group := where(rows, kind=kind, side=side))
    ]
    header = ["", "Size", "Marked", "SSIMULACRA2", "Butteraugli", "Light", "Posting", "Wrong texts"]
    return [
        "Drawn from seeds, and flattened on white after marking. Rates are known / blind, in percent.",
        table(header, lines),
    ]
