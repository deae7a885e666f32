"""Each reader against the VAE, on the same edited picture and the same geometry."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from grow_core import Mark
from grow_core.detect import hypotheses
from grow_core.detect.demodulation import BUILT_IN, demodulate, plain_score, small_score
from grow_core.detect.synchronisation import Synchroniser, distinct
from grow_core.detect.through_vae import read_through
from grow_core.format.code import encode
from grow_core.format.constants import CELL, CODED_BITS, octave_for
from grow_core.format.pattern import pattern_for
from grow_core.signal.frame import frame_of
from grow_core.signal.pixels import to_pixels
from grow_core.vae import Vae

from ..jobs import Job, Plan, Row, where
from ..marking import mark_for, pair_for, vae_for
from ..tables import figure, mean, table
from ..trials import REFUSED, accepted, edited
from .robustness import TITLES

PICTURES = {"sd15": 4, "sdxl": 2}  # every edit costs an encode
EDITS = ("JPEG 25", "resize 50%, JPEG 75", "crop 75%, resized back", "noise 0.05")


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(compare, vae=vae, variant="sampler", picture=picture)
        for vae, count in PICTURES.items()
        for picture in plan.some(count, vae)
    ]


def compare(vae: str, variant: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    pair = pair_for(vae, variant, picture, mark)
    if pair is None:
        return REFUSED
    octave = octave_for(*pair.marked.shape[1:])
    images = edited(pair.marked, EDITS, picture.name)
    return {"edits": {name: correlations(to_pixels(im), mark, octave, vae_for(vae)) for name, im in images}}


def correlations(pixels: Tensor, mark: Mark, octave: int, vae: Vae) -> dict[str, float]:
    """With the true codeword, at the geometry that the pilot likes best."""
    cpu = torch.device("cpu")
    frame, pattern = frame_of(pixels, cpu), pattern_for(mark.key, cpu)
    synchroniser = Synchroniser(frame, pattern)
    searched = synchroniser.search(hypotheses.upright) + synchroniser.search(hypotheses.stretched)
    geometry = distinct(synchroniser.at_cell(CELL << octave) + searched)[0]
    scores = {"plain": plain_score(frame, geometry.cell / 2)}
    scores |= {reader.stem: small_score(reader, frame, geometry.cell / 2) for reader in BUILT_IN}
    softs = {name: demodulate(score, frame, geometry, pattern) for name, score in scores.items()}
    softs["VAE"] = read_through(vae, frame, geometry, pattern)
    truth = encode(np.array([mark.word], np.uint64))[0] * pattern.signs[octave].numpy()
    return {
        name: float(soft @ truth / np.linalg.norm(soft)) / CODED_BITS**0.5 for name, soft in softs.items()
    }


def report(rows: list[Row]) -> list[str]:
    blocks = [
        "Mean correlation with the true codeword, for pictures from the sampler. "
        "The target of a family's small reader is its VAE's figure."
    ]
    for vae, title in TITLES.items():
        if group := accepted(where(rows, vae=vae)):
            readers = list(group[0]["edits"][EDITS[0]])
            lines = [[edit, *_cells(group, edit, readers, f"reader-{vae}")] for edit in EDITS]
            blocks.append(table([f"{title}: {len(group)} pictures", *readers], lines))
    return blocks


def _cells(rows: list[Row], edit: str, readers: list[str], own: str) -> list[str]:
    means = {name: round(mean(row["edits"][edit].get(name, np.nan) for row in rows), 2) for name in readers}
    return [figure(value, 2, least=means["VAE"] if name == own else None) for name, value in means.items()]
