"""What a key lays on the tile: DCT carriers for the coded bits, and a pilot of plane waves."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import idct
from torch import Tensor

from .constants import (
    CARRIERS_PER_BIT,
    CODED_BITS,
    OCTAVES,
    PAYLOAD_BAND,
    PAYLOAD_TOP,
    PILOT_BAND,
    PILOT_WAVES,
    TILE,
)
from .secret import Secret


@dataclass(frozen=True)
class Pattern:
    """Tiles are flattened, and of unit RMS. Secret, like the key, so it prints nothing."""

    basis: Tensor  # (257, TILE²): a carrier for each coded bit, then the pilot
    signs: Tensor  # (OCTAVES, 256): scrambling, which also tells the reader the octave
    frequencies: Tensor  # (waves, 2): cycles a tile, across and down
    phases: Tensor  # (waves,)

    def __repr__(self) -> str:
        return "Pattern(...)"

    @property
    def carriers(self) -> Tensor:
        return self.basis[:CODED_BITS]

    @property
    def pilot(self) -> Tensor:
        return self.basis[CODED_BITS]


@lru_cache(maxsize=4)
def pattern_for(secret: Secret, device: torch.device) -> Pattern:
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        frequencies = _shuffled(secret, "pilot/frequencies", _pilot_choices())[:PILOT_WAVES].float()
        phases = _bytes(secret, "pilot/phases", PILOT_WAVES) * (2 * math.pi / 256)
        parts = (
            torch.cat([_carriers(secret), _pilot(frequencies, phases)]),
            _signs(secret, "payload/scramble", OCTAVES * CODED_BITS).view(OCTAVES, CODED_BITS),
            frequencies,
            phases,
        )
        return Pattern(*(part.to(device) for part in parts))


def _carriers(secret: Secret) -> Tensor:
    """Each coded bit is the signed sum of its own few basis pictures of the tile's DCT-II."""
    count = CODED_BITS * CARRIERS_PER_BIT
    indices = torch.cartesian_prod(*[torch.arange(1, PAYLOAD_TOP + 1)] * 2)
    chosen = _shuffled(secret, "payload/carriers", _in_band(indices, PAYLOAD_BAND))[:count]
    down, across = chosen.view(CODED_BITS, CARRIERS_PER_BIT, 2).unbind(2)
    signs = _signs(secret, "payload/carrier-signs", count).view(CODED_BITS, CARRIERS_PER_BIT, 1)
    basis = torch.from_numpy(idct(np.eye(TILE), norm="ortho") * math.sqrt(TILE)).float()
    return (basis[down].mT @ (basis[across] * signs / math.sqrt(CARRIERS_PER_BIT))).flatten(1)


def _pilot_choices() -> Tensor:
    """Half of the plane, away from the axes, where pictures have most of their own energy."""
    top = PILOT_BAND[1]
    grid = torch.cartesian_prod(torch.arange(-top, top + 1), torch.arange(2, top + 1))
    return _in_band(grid[grid[:, 0].abs() >= 2], PILOT_BAND)


def _pilot(frequencies: Tensor, phases: Tensor) -> Tensor:
    """(1, TILE²): the sum of the waves, at the cells' centres."""
    along = torch.arange(TILE) + 0.5
    places = torch.cartesian_prod(along, along).flip(1)
    angles = frequencies @ places.T % TILE * (2 * math.pi / TILE) + phases[:, None]
    return angles.cos().sum(0, keepdim=True) * math.sqrt(2 / PILOT_WAVES)


def _in_band(points: Tensor, band: tuple[int, int]) -> Tensor:
    squared = points.square().sum(1)
    return points[(squared >= band[0] ** 2) & (squared <= band[1] ** 2)]


def _shuffled(secret: Secret, label: str, items: Tensor) -> Tensor:
    ranks = np.frombuffer(secret.stream(label, 8 * len(items)), ">u8")
    return items[torch.from_numpy(np.argsort(ranks, kind="stable"))]


def _bytes(secret: Secret, label: str, count: int) -> Tensor:
    return torch.frombuffer(bytearray(secret.stream(label, count)), dtype=torch.uint8).float()


def _signs(secret: Secret, label: str, count: int) -> Tensor:
    return 1 - 2 * (_bytes(secret, label, count) % 2)
