"""Tells near-duplicates apart, by what a change of brightness, contrast and saturation leaves unexplained."""

import math

import numpy as np

from ..signal.geometry import Array
from .cells import Cells
from .likeness import PITCH

_THUMBNAIL_NOISE, _SKETCH_NOISE = 2.0, 0.5  # levels
_BLACK, _WHITE = 3, 245  # beyond which a cell may be clipped
_RETONING = 0.05  # the cost of each factor of e in the change that is assumed
_MISSING = 8.0  # the cost of a part of the copy that the recorded picture does not reach


def misfit(copy: Cells, kept: Cells, sketch: Array, pitch: int) -> float:
    """`kept` is a thumbnail on the copy's blocks of PITCH, and `sketch` its luma on those of `pitch`."""
    seen = copy.blocks(PITCH).rgb
    shown, both = ~np.isnan(seen[0]), ~np.isnan(seen[0] + kept.rgb[0])
    clipped = Cells(((copy.rgb < _BLACK) | (copy.rgb > _WHITE)).astype(np.float32), copy.top, copy.left)
    terms = np.stack([kept.rgb, np.ones_like(seen), kept.rgb - kept.luma], -1)
    trusted = clipped.blocks(PITCH).rgb[:, both].ravel() == 0
    change = _fit(
        terms[:, both].reshape(-1, 3), (seen - kept.rgb)[:, both].ravel(), trusted, _THUMBNAIL_NOISE
    )
    toned, gain = (kept.rgb + terms @ change).clip(0, 255), 1 + change[0]

    def blocks(rgb: Array) -> Array:
        return Cells(rgb, kept.top, kept.left).blocks(pitch // PITCH).luma

    # The sketch corrects the thumbnail's own errors, wherever the copy is not clipped.
    expected = blocks(toned) + gain * blocks(1.0 * ((toned > 0) & (toned < 255))) * (
        sketch - blocks(kept.rgb)
    )
    errors = copy.blocks(pitch).luma - expected
    expected, errors = expected[~np.isnan(errors)], errors[~np.isnan(errors)]
    if not len(errors):
        return math.inf
    terms = np.column_stack([expected, np.ones_like(expected)])
    errors = errors - terms @ _fit(terms, errors, np.ones(len(errors), bool), _SKETCH_NOISE)
    scale = math.sqrt((1 + gain**2) / 2)  # or a brighter duplicate would fit any brightened copy better
    return float(
        _cost((seen - toned)[:, both] / scale, _THUMBNAIL_NOISE)
        + _cost(errors / scale, _SKETCH_NOISE)
        + _RETONING * np.log1p(np.abs(toned - kept.rgb)[:, both].mean())
        + _MISSING * (1 - both.sum() / shown.sum())
    )


def _fit(terms: Array, values: Array, trusted: Array, noise: float) -> Array:
    """Least absolute deviations, by reweighting."""
    terms, weights = terms.astype(float), trusted + 1e-6
    for _ in range(5):
        weighted = terms.T * weights
        fit = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(len(weighted)), weighted @ values)
        weights = (trusted + 1e-6) / (np.abs(values - terms @ fit) + noise)
    return fit


def _cost(errors: Array, noise: float) -> float:
    """Cauchy's, so that lettering or a border counts for little."""
    return float(np.log1p(np.square(errors / noise)).mean())
