"""What a key lays on the tile: DCT carriers for the coded bits, and a pilot of plane waves."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .format import (
    CARRIERS_PER_BIT,
    CODED_BITS,
    OCTAVES,
    PAYLOAD_BAND,
    PAYLOAD_TOP,
    PILOT_BAND,
    PILOT_WAVES,
    TILE,
)
from .keys import Key


@dataclass(frozen=True)
class Pattern:
    """Tiles are flattened, and of unit RMS. Secret, like the key, so it prints nothing."""

    carriers: Tensor  # (256, TILE²)
    signs: Tensor  # (OCTAVES, 256): scrambling, which also tells the reader the octave
    frequencies: Tensor  # (waves, 2): cycles a tile, across and down
    phases: Tensor  # (waves,)
    waves: Tensor  # (2 · waves, TILE²): cosines then sines of the waves, at the cells' centres
    shifts: Tensor  # (2 · waves, TILE²): the same without phase, at whole shifts

    def __repr__(self) -> str:
        return "Pattern(...)"

    @property
    def pilot(self) -> Tensor:
        return self.waves[:PILOT_WAVES].sum(0) * math.sqrt(2 / PILOT_WAVES)


@lru_cache(maxsize=4)
def pattern_for(key: Key, device: torch.device) -> Pattern:
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        frequencies = _shuffled(key, "pilot/frequencies", _pilot_choices())[:PILOT_WAVES].float()
        phases = _bytes(key, "pilot/phases", PILOT_WAVES) * (2 * math.pi / 256)
        parts = (
            _carriers(key),
            _signs(key, "payload/scramble", OCTAVES * CODED_BITS).view(OCTAVES, CODED_BITS),
            frequencies,
            phases,
            _waves(frequencies, phases, 0.5),
            _waves(frequencies, torch.zeros(PILOT_WAVES), 0.0),
        )
        return Pattern(*(part.to(device) for part in parts))


def fold(cells: Tensor) -> Tensor:
    """(B, h, w) to (B, TILE²), summing the cells that fall on the same place of the tile."""
    padded = F.pad(cells, (0, -cells.shape[2] % TILE, 0, -cells.shape[1] % TILE))
    return padded.view(len(cells), -1, TILE, padded.shape[2] // TILE, TILE).sum((1, 3)).flatten(1)


def unfold(tiles: Tensor, size: tuple[int, int]) -> Tensor:
    """The transpose of `fold`: (B, TILE²) repeated over (B, *size)."""
    repeats = [-(-side // TILE) for side in size]
    return tiles.view(-1, TILE, TILE).repeat(1, *repeats)[:, : size[0], : size[1]]


def best_shift(pattern: Pattern, tiles: Tensor) -> Tensor:
    """(B, TILE²) indices into each tile's pattern, at the shift where the pilot fits best."""
    shift = (tiles @ pattern.waves.T * _conjugate(tiles.device) @ pattern.shifts).argmax(1)[:, None]
    along = torch.arange(TILE, device=tiles.device)
    rows, columns = (along + shift // TILE) % TILE, (along + shift) % TILE
    return (rows[:, :, None] * TILE + columns[:, None]).flatten(1)


def on_pattern(tiles: Tensor, order: Tensor) -> Tensor:
    """Tiles moved by `best_shift`'s indices, so that they line up with the pattern."""
    return torch.zeros_like(tiles).scatter_(1, order, tiles)


@lru_cache(maxsize=4)
def _conjugate(device: torch.device) -> Tensor:
    return torch.tensor([1.0, -1.0]).repeat_interleave(PILOT_WAVES).to(device)


def _carriers(key: Key) -> Tensor:
    """Each coded bit is the signed sum of its own few basis pictures of the tile's DCT-II."""
    count = CODED_BITS * CARRIERS_PER_BIT
    indices = torch.cartesian_prod(*[torch.arange(1, PAYLOAD_TOP + 1)] * 2)
    chosen = _shuffled(key, "payload/carriers", _in_band(indices, PAYLOAD_BAND))[:count]
    down, across = chosen.view(CODED_BITS, CARRIERS_PER_BIT, 2).unbind(2)
    signs = _signs(key, "payload/carrier-signs", count).view(CODED_BITS, CARRIERS_PER_BIT, 1)
    along = torch.arange(TILE)
    basis = math.sqrt(2) * torch.cos(math.pi / TILE * along[:, None] * (along + 0.5))
    return (basis[down].mT @ (basis[across] * signs / math.sqrt(CARRIERS_PER_BIT))).flatten(1)


def _pilot_choices() -> Tensor:
    """Half of the plane, away from the axes, where pictures have most of their own energy."""
    top = PILOT_BAND[1]
    grid = torch.cartesian_prod(torch.arange(-top, top + 1), torch.arange(2, top + 1))
    return _in_band(grid[grid[:, 0].abs() >= 2], PILOT_BAND)


def _waves(frequencies: Tensor, phases: Tensor, offset: float) -> Tensor:
    along = torch.arange(TILE) + offset
    places = torch.cartesian_prod(along, along).flip(1)
    angles = frequencies @ places.T % TILE * (2 * math.pi / TILE) + phases[:, None]
    return torch.cat([angles.cos(), angles.sin()])


def _in_band(points: Tensor, band: tuple[int, int]) -> Tensor:
    squared = points.square().sum(1)
    return points[(squared >= band[0] ** 2) & (squared <= band[1] ** 2)]


def _shuffled(key: Key, label: str, items: Tensor) -> Tensor:
    ranks = np.frombuffer(key.stream(label, 8 * len(items)), ">u8")
    return items[torch.from_numpy(np.argsort(ranks, kind="stable"))]


def _bytes(key: Key, label: str, count: int) -> Tensor:
    return torch.frombuffer(bytearray(key.stream(label, count)), dtype=torch.uint8).float()


def _signs(key: Key, label: str, count: int) -> Tensor:
    return 1 - 2 * (_bytes(key, label, count) % 2)
