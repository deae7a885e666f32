"""A few hundred bytes for each recorded picture, by which a copy finds the few worth a closer look.

The mark gives a copy's scale, and its place to within whole tiles. So a sketch has only a few placements to
try, and all sketches of one layout are tried in one matrix product.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..format.constants import TILE
from ..signal.geometry import Array
from .cells import Cells, softened

_HEADER = struct.Struct(">6H")
_SHAPE_BYTES = 8  # of the header, before the place in the tile
_PITCHES = (4, 8)
_MOST_FINE_CELLS = 96**2
_BATCH = 256  # sketches at a time, which stay in the processor's cache
_SHORTLIST = 32
_CLOSE = 0.7  # of the best score


class Layout(NamedTuple):
    octave: int
    pitch: int  # cells a block
    rows: int
    columns: int
    top: int  # the first block's row in the tile
    left: int


@dataclass(frozen=True)
class Placement:
    sketch: bytes
    top: int  # of its first block, in cells on the copy's grid
    left: int
    score: float


def sketch_of(cells: Cells, octave: int) -> bytes:
    """Of a whole picture. docs/format.md has the layout."""
    pitch = _PITCHES[cells.rgb[0].size > _MOST_FINE_CELLS]
    blocks, period = cells.blocks(pitch), TILE // pitch
    header = _HEADER.pack(octave, pitch, *blocks.rgb.shape[1:], blocks.top % period, blocks.left % period)
    return header + np.nan_to_num(blocks.luma).round().astype(np.uint8).tobytes()


def header_of(sketch: bytes) -> bytes:
    return sketch[: _HEADER.size]


def levels_of(sketches: Sequence[bytes]) -> Array:
    """(N, blocks), of sketches of one shape."""
    table = np.frombuffer(b"".join(sketches), np.uint8).reshape(len(sketches), -1)
    return table[:, _HEADER.size :].astype(np.float32)


def layout_of(sketch: bytes) -> Layout:
    return Layout(*_HEADER.unpack_from(sketch))


def shortlist(copy: Cells, sketches: list[bytes]) -> list[Placement]:
    """The best placements of sorted sketches on a copy, best first."""
    best: list[Placement] = []
    least = 0.0
    for layout, group in _by_shape(sketches):
        canvas = _Canvas(copy.blocks(layout.pitch), layout)
        for some in batched(group, _BATCH):
            for batch, places, scores in canvas.scores([*some]):
                if (top := scores.max()) > least:
                    for row, place in np.argwhere(scores > max(least, _CLOSE * top)).tolist():
                        best.append(Placement(batch[row], *places[place], float(scores[row, place])))
                    best = sorted(best, key=lambda each: -each.score)[:_SHORTLIST]
                    least = max(_CLOSE * best[0].score, best[-1].score * (len(best) == _SHORTLIST))
    return [each for each in best if each.score > _CLOSE * best[0].score]


def _by_shape(sketches: list[bytes]) -> Iterator[tuple[Layout, list[bytes]]]:
    """An import may bring sketches of another kind, which are passed over."""
    for shape, group in groupby(sketches, itemgetter(slice(_SHAPE_BYTES))):
        layout = layout_of(shape.ljust(_HEADER.size, b"\0"))
        size = _HEADER.size + layout.rows * layout.columns
        whole = [sketch for sketch in group if len(sketch) == size]
        if whole and layout.pitch in _PITCHES and min(layout.rows, layout.columns) > 1:
            yield layout, whole


def _steps(levels: Array) -> Array:
    """(N, rows, columns) to (N, 2, rows, columns): to the next block across, and down."""
    count, _, columns = levels.shape
    flat, steps = levels.reshape(count, -1), np.empty((count, 2, *levels.shape[1:]), np.float32)
    for axis, lag in enumerate((1, columns)):
        np.subtract(flat[:, lag:], flat[:, :-lag], out=steps.reshape(count, 2, -1)[:, axis, :-lag])
    steps[:, 0, :, -1] = steps[:, 1, -1] = 0
    return softened(steps)


class _Canvas:
    """A copy's steps, as sketches of one shape would see them, even those that reach beyond it."""

    def __init__(self, blocks: Cells, layout: Layout) -> None:
        self._shape, self._pitch = (layout.rows, layout.columns), layout.pitch
        self._origin, self._extent = (
            (blocks.top - layout.rows, blocks.left - layout.columns),
            blocks.luma.shape,
        )
        padded = np.pad(blocks.luma, list(zip(self._shape, self._shape, strict=True)), constant_values=np.nan)
        steps = _steps(padded[None])[0]
        planes = np.stack([np.nan_to_num(steps), ~np.isnan(steps)], dtype=np.float32)
        self._windows = sliding_window_view(planes, self._shape, (2, 3)).transpose(0, 2, 3, 1, 4, 5)

    def scores(self, sketches: list[bytes]) -> Iterator[tuple[list[bytes], list[tuple[int, int]], Array]]:
        """For each run with one header: where it may lie, in cells, and (N, places) z-scores of agreement."""
        features = _steps(levels_of(sketches).reshape(-1, *self._shape)).reshape(len(sketches), -1)
        squares, stop = np.square(features), 0
        for header, group in groupby(sketches, itemgetter(slice(_HEADER.size))):
            batch, layout = list(group), layout_of(header)
            rows = slice(stop, stop := stop + len(batch))
            (down, tops), (across, lefts) = self._starts(0, layout.top), self._starts(1, layout.left)
            if tops and lefts:
                steps, seen = self._windows[:, down, across].reshape(2, len(tops) * len(lefts), -1)
                energy = squares[rows] @ seen.T + np.einsum("ij,ij->i", steps, steps) + 1e-3
                yield batch, list(product(tops, lefts)), features[rows] @ steps.T / np.sqrt(energy / 2)

    def _starts(self, axis: int, phase: int) -> tuple[slice, range]:
        """Where sketch and copy share half of the shorter: among the windows, and in cells."""
        length, extent, origin = self._shape[axis], self._extent[axis], self._origin[axis]
        period, half = TILE // self._pitch, (min(length, extent) + 1) // 2
        first, stop = half + (phase - origin - half) % period, extent + length - half + 1
        cells = range((origin + first) * self._pitch, (origin + stop) * self._pitch, TILE)
        return slice(first, stop, period), cells
