"""Where the pattern lies on a picture, and what that says was done to the picture."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..format.constants import CELL


@dataclass(frozen=True, eq=False)
class Geometry:
    """A point p, in pixels from the picture's centre, lies at `matrix @ p + shift` cells, as (x, y)."""

    matrix: Tensor  # (2, 2)
    shift: Tensor  # (2,)
    log_odds: float  # the log of the pilot's odds here, less the search's cost. A ranking, and no evidence

    @property
    def cell(self) -> float:
        """Pixels a cell."""
        (a, b), (c, d) = self.matrix.tolist()
        return math.pow(abs(a * d - b * c), -0.5)

    def like(self, other: "Geometry") -> bool:
        return bool((self.matrix - other.matrix).norm() * self.cell < 0.06)

    def describe(self, octave: int) -> str:
        """Such as "scaled 0.62, mirrored"."""
        (a, b), (c, d) = torch.linalg.inv(self.matrix.cpu() * (CELL << octave)).tolist()
        mirrored = a * d < b * c
        if mirrored:
            a, c = -a, -c
        across, down = math.hypot(a, c), math.hypot(b, d)
        turn = round(math.degrees(math.atan2(b - c, a + d)))
        words = []
        if abs(math.log(across / down)) > 0.02:
            words.append(f"stretched {across:.2f} × {down:.2f}")
        elif abs((scale := math.sqrt(across * down)) - 1) > 0.005:
            words.append(f"scaled {scale:.2f}")
        if mirrored:
            words.append("mirrored")
        if turn:
            words.append(f"rotated {abs(turn)}°" + ("" if abs(turn) == 180 else _direction(turn)))
        return ", ".join(words) or "not resized or turned"


def _direction(turn: int) -> str:
    return " anticlockwise" if turn > 0 else " clockwise"


def centres(count: int, extent: float, device: torch.device) -> Tensor:
    """Where `count` samples that fill `extent` pixels lie, from the centre."""
    return (torch.arange(count, device=device) + 0.5 - count / 2) * (extent / count)
