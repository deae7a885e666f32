"""What "marked" means: the real reader finds the message in the pixels that the user gets."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.pipeline import read_picture
from ..detect.result import Reading
from ..format.constants import CODED_BITS
from .mark import Mark

READABLE = 7.0  # the z-score from which a known message reads
DEPENDABLE = 9.0  # the least at which a picture is called marked


@dataclass(frozen=True)
class Verification:
    reading: Reading
    margin: float  # times the least that reads

    @property
    def marked(self) -> bool:
        return self.margin >= DEPENDABLE / READABLE


def verify(
    pixels: Tensor, mark: Mark, alpha: Tensor | None = None, device: torch.device | None = None
) -> Verification:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1."""
    reading = read_picture(pixels, mark.key, device=device)
    correlations = (match.correlation for match in reading.matches if match.message == mark.message)
    return Verification(reading, max(correlations, default=0.0) * math.sqrt(CODED_BITS) / READABLE)
