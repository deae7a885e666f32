"""Tells near-duplicates apart, by what a change of brightness, contrast and saturation leaves unexplained."""

import math
from dataclasses import replace

import numpy as np

from ..detect.regions import Region
from ..signal.frame import Frame
from ..signal.geometry import Array
from .cells import Cells, cells_of
from .likeness import PITCH

_THUMBNAIL_NOISE, _SKETCH_NOISE = 2.0, 0.5  # levels
_BLACK, _WHITE = 2, 250  # beyond which a pixel may be clipped
_FEW = 0.02  # the share of clipped pixels at which a sample's weight falls to 1/e
# Costs, beside the sketch's own of 1.
_THUMBNAIL = 0.5
_RETONING, _OFFSET = 0.05, 0.15  # for each factor of e in the change that is assumed, and in its offset
_MISSING = 8.0  # for the part of the copy that the recorded picture does not reach


def clipping_of(frame: Frame, region: Region) -> Cells:
    """Each cell's share of clipped pixels. Even a few make a plain brightening look like a curve."""
    clipped = replace(frame, rgb=((frame.rgb < _BLACK) | (frame.rgb > _WHITE)).float())
    return cells_of(clipped, replace(region.geometry, sign=1), region.cells)


def misfit(copy: Cells, clipping: Cells, kept: Cells, sketch: Array, pitch: int) -> float:
    """`kept` is a thumbnail on the copy's blocks of PITCH, and `sketch` its luma on those of `pitch`."""
    seen = copy.blocks(PITCH).rgb
    shown, both = ~np.isnan(seen[0]), ~np.isnan(seen[0] + kept.rgb[0])
    terms = np.stack([kept.rgb, np.ones_like(seen), kept.rgb - kept.luma], -1)
    weights = _weights(clipping.blocks(PITCH).rgb[:, both].ravel())
    change = _fit(
        terms[:, both].reshape(-1, 3), (seen - kept.rgb)[:, both].ravel(), weights, _THUMBNAIL_NOISE
    )
    toned, gain = (kept.rgb + terms @ change).clip(0, 255), 1 + change[0]

    def blocks(rgb: Array) -> Array:
        return Cells(rgb, kept.top, kept.left).blocks(pitch // PITCH).luma

    # The sketch corrects the thumbnail's own errors, wherever the copy is not clipped.
    expected = blocks(toned) + gain * blocks(1.0 * ((toned > 0) & (toned < 255))) * (
        sketch - blocks(kept.rgb)
    )
    errors = copy.blocks(pitch).luma - expected
    if not (known := ~np.isnan(errors)).any():
        return math.inf
    terms = np.column_stack([expected[known], np.ones(known.sum())])
    weights = _weights(clipping.blocks(pitch).luma[known])
    rest = _fit(terms, errors[known], weights, _SKETCH_NOISE)
    scale = math.sqrt((1 + gain**2) / 2)  # or a brighter duplicate would fit any brightened copy better
    return float(
        np.average(_costs((errors[known] - terms @ rest) / scale, _SKETCH_NOISE), weights=weights)
        + _THUMBNAIL * _costs((seen - toned)[:, both] / scale, _THUMBNAIL_NOISE).mean()
        + _RETONING * np.log1p(np.abs(toned - kept.rgb)[:, both].mean())
        + _OFFSET * np.log1p(abs(change[1] + rest[1]) / scale)
        + _MISSING * (1 - both.sum() / shown.sum())
    )


def _weights(clipped: Array) -> Array:
    return np.asarray(np.exp(-clipped / _FEW) + 1e-4)


def _fit(terms: Array, values: Array, weights: Array, noise: float) -> Array:
    """Least absolute deviations, by reweighting."""
    terms, robust = terms.astype(float), weights
    for _ in range(5):
        weighted = terms.T * robust
        fit = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(len(weighted)), weighted @ values)
        robust = weights / (np.abs(values - terms @ fit) + noise)
    return fit


def _costs(errors: Array, noise: float) -> Array:
    """Cauchy's, so that lettering or a border counts for little."""
    return np.asarray(np.log1p(np.square(errors / noise)))
