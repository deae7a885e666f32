"""What "marked" means: the real reader finds the message in the pixels that the user gets."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.pipeline import read_picture
from ..detect.result import Reading
from ..format.constants import CODED_BITS
from .mark import Mark
from .transparency import PAGES, checked_alpha, on_page

READABLE = 7.0  # the z-score from which a known message reads
DEPENDABLE = 9.0  # the least at which a picture is called marked


@dataclass(frozen=True)
class Verification:
    reading: Reading  # of the pixels as they are
    margin: float  # times the least that reads, in the worst of the copies that were tried
    problem: str | None = None  # why the picture cannot be called marked, for the user

    @property
    def marked(self) -> bool:
        return self.problem is None


def verify(
    pixels: Tensor, mark: Mark, alpha: Tensor | None = None, device: torch.device | None = None
) -> Verification:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1."""
    reading = read_picture(pixels, mark.key, device=device)
    margin = _margin(reading, mark)
    if margin < DEPENDABLE / READABLE:
        return Verification(reading, margin, "The mark is too faint to be read reliably.")
    if (alpha := checked_alpha(alpha, pixels)) is not None:
        for name, page in PAGES.items():
            shown = read_picture(on_page(pixels, alpha, page), mark.key, device=device)
            margin = min(margin, _margin(shown, mark))
            if margin < DEPENDABLE / READABLE:
                problem = (
                    f"Too much of this picture is transparent: on a {name} page its mark would not read."
                )
                return Verification(reading, margin, problem)
    return Verification(reading, margin)


def _margin(reading: Reading, mark: Mark) -> float:
    correlations = (match.correlation for match in reading.matches if match.message == mark.message)
    return max(correlations, default=0.0) * math.sqrt(CODED_BITS) / READABLE
