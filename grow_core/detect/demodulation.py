"""Readers turn a picture into a score map; `demodulate` turns that and a geometry into soft bits."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ..format.code import Floats
from ..format.constants import CODED_BITS, TILE
from ..format.pattern import Pattern
from ..signal.frame import Frame
from ..signal.geometry import Geometry, centres
from ..signal.networks import WEIGHTS, load_reader
from ..signal.projection import project
from ..signal.resample import blur, lanczos
from ..signal.whitening import luma, score

BUILT_IN = tuple(sorted(WEIGHTS.glob("reader*.safetensors")))
_FINE = 4  # the score is dropped on a tile this much finer than the cells


def plain_score(frame: Frame, spacing: float) -> Tensor:
    """Nothing learned, so it serves every family."""
    return score(frame.sampled(frame.luma, spacing))[0]


def small_score(reader: Path, frame: Frame, spacing: float) -> Tensor:
    """A share of the plain score steadies the network on pictures unlike those that it learned from."""
    rgb = frame.sampled(frame.rgb, spacing)[None]
    learned, plain = load_reader(reader, rgb.device)(rgb)[0], score(luma(rgb))[0]
    return 2 * learned / (learned.std() + 1e-9) + plain / (plain.std() + 1e-9)


def demodulate(evidence: Tensor, frame: Frame, geometry: Geometry, pattern: Pattern) -> Floats:
    """(256,) soft values from a score map that fills the frame."""
    rows, columns = evidence.shape
    smooth = blur(evidence, max(1.0, 0.6 * geometry.cell * columns / frame.width), lobes=2)
    x, y = centres(columns, frame.width, evidence.device), centres(rows, frame.height, evidence.device)
    matrix, shift = geometry.matrix[:, :, None, None], geometry.shift[:, None, None]
    places = ((matrix[:, 0] * x + (matrix[:, 1] * y[:, None] + shift)) * _FINE).floor().int() & (
        TILE * _FINE - 1
    )
    tile = smooth.new_zeros((TILE * _FINE) ** 2)
    tile.index_add_(0, (places[1] * TILE * _FINE + places[0]).flatten(), smooth.flatten())
    shrink = _shrinker(evidence.device)
    cells = shrink @ tile.view(TILE * _FINE, -1) @ shrink.T
    return project(cells.flatten(), pattern)[:CODED_BITS].cpu().numpy()


@cache
def _shrinker(device: torch.device) -> Tensor:
    """(TILE, TILE · _FINE): a low-pass filter that wraps around the tile."""
    distance = (torch.arange(TILE * _FINE) + 0.5) / _FINE - (torch.arange(TILE)[:, None] + 0.5)
    return lanczos((distance + TILE / 2) % TILE - TILE / 2, 5).to(device)
