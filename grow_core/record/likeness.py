"""How alike two aligned pictures are. NaN stands where either shows nothing."""

import math
from dataclasses import dataclass

import numpy as np

from ..signal.geometry import Array
from .cells import softened

PITCH = 2  # cells a sample: most of the mark averages out
_LEAST_SHAPES = 0.4
_LEAST_DETAIL = (
    (0.3, 7.0),
    (0.75, 5.0),
)  # with its z-score: much that half agrees, or less that does closely
_WHITE = 250  # levels, above which a copy may be clipped
_LAG = 4  # samples, between which shapes are compared


@dataclass(frozen=True)
class Likeness:
    """Each test stops a look-alike that passes the others."""

    shapes: float  # coarse steps. A copied mark brings some of its picture's detail, but none of these
    detail: float  # curvature, which two skies or two horizons do not share
    z_score: float  # of the detail, against the same two pictures out of line. A plain picture has little

    @property
    def enough(self) -> bool:
        alike = any(self.detail > detail and self.z_score > z_score for detail, z_score in _LEAST_DETAIL)
        return alike and self.shapes > _LEAST_SHAPES


def likeness(seen: Array, kept: Array) -> Likeness:
    """Of the luma of a copy, and of a recorded picture."""
    if min(seen.shape) <= 2 * _LAG:
        return Likeness(0.0, 0.0, 0.0)
    pair = np.stack([seen, kept])
    pair[:, np.isnan(seen + kept)] = np.nan
    shapes, detail = np.nan_to_num(_slopes(pair)), np.nan_to_num(_curvatures(pair))
    spectra = np.abs(np.fft.rfft2(detail)) ** 2
    # By Parseval, the variance of their product's sum over all shifts. The half spectrum counts twice.
    variance = (
        2 * (spectra[:, 0] * spectra[:, 1]).sum() / detail[0, 0].size / max(1, (detail[0, 0] != 0).sum())
    )
    z_score = (detail[:, 0] * detail[:, 1]).sum() / math.sqrt(variance + 1e-9)
    return Likeness(_agreement(shapes), _agreement(detail), float(z_score))


def _slopes(pair: Array) -> Array:
    """(2 directions, 2 pictures, h, w), of means over squares of _LAG samples."""
    for lag in (1, 2):
        pair = pair[:, :-lag] + pair[:, lag:]
        pair = (pair[:, :, :-lag] + pair[:, :, lag:]) / 4
    here = pair[:, :-_LAG, :-_LAG]
    return _unclipped(np.stack([pair[:, :-_LAG, _LAG:] - here, pair[:, _LAG:, :-_LAG] - here]), here[0])


def _curvatures(pair: Array) -> Array:
    """(3 directions, 2 pictures, h, w): second differences across, down and both ways."""
    here, right, below = pair[:, 1:-1, 1:-1], pair[:, 1:-1, 2:], pair[:, 2:, 1:-1]
    across, down = 2 * here - right - pair[:, 1:-1, :-2], 2 * here - below - pair[:, :-2, 1:-1]
    return _unclipped(np.stack([across, down, here + pair[:, 2:, 2:] - right - below]), here[0])


def _unclipped(steps: Array, luma: Array) -> Array:
    """Where the copy is flat white, what it lacks is no evidence against it."""
    blown = (luma > _WHITE) & (np.abs(steps[:, :1]) < 255 - _WHITE)
    return np.where(blown, np.nan, softened(steps))


def _agreement(features: Array) -> float:
    """From −1 to 1. Unlike a correlation, this is low for a faint ghost of the picture."""
    return float(2 * (features[:, 0] * features[:, 1]).sum() / (np.square(features).sum() + 1e-9))
