"""Which recorded picture a mark lies on. Anyone can copy a mark, so the picture itself must agree."""

import io
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..detect.regions import Region
from ..detect.significance import Verdict
from ..errors import GrowError
from ..format.constants import CELL, TILE
from ..signal.frame import Frame
from ..signal.geometry import Array, Box
from .cells import Cells, cells_of
from .database import Record
from .entry import Recorded
from .likeness import PITCH, Likeness, likeness
from .misfit import clipping_of, misfit
from .sketches import Placement, header_of, layout_of, levels_of, shortlist, sketch_of
from .work import Work

_TWINS = 8  # entries with the very same sketch
_MOST_CELLS = 1000**2  # a region with more is no picture's


@dataclass(frozen=True)
class Comparison:
    entry: Recorded
    placement: Placement
    corner: tuple[int, int]  # the picture's left and top, on the copy's grid
    kept: Cells  # the thumbnail, laid on the copy
    likeness: Likeness


def name_work(frame: Frame, region: Region, verdict: Verdict, record: Record) -> Work | None:
    """With no certain word there is none: the same picture may be on record for several recipients."""
    word = verdict.word
    if word is None or region.cells.area > _MOST_CELLS:
        return None
    copy = cells_of(frame, region.geometry, region.cells)
    # An uncropped copy has the very header of its sketch, which spares it the search of the whole record.
    prefixes = [header_of(sketch_of(copy, verdict.octave)), b""] if region.whole else [b""]
    try:
        for prefix in prefixes:
            comparisons = _comparisons(copy, record.sketches(word, prefix), word, record)
            if alike := [each for each in comparisons if each.likeness.enough]:
                return _work(_closest(alike, copy, frame, region), region)
    except GrowError as error:  # the mark still reads
        logging.getLogger(__name__).warning("%s", error)
    return None


def _comparisons(copy: Cells, sketches: list[bytes], word: int, record: Record) -> Iterator[Comparison]:
    seen = copy.blocks(PITCH)
    places = {(each.sketch, each.top, each.left): each for each in shortlist(copy, sketches)}
    for placement in places.values():
        for entry in record.with_sketch(word, placement.sketch, _TWINS):
            corner = (
                placement.left - (placement.left - entry.shift_x) % TILE,
                placement.top - (placement.top - entry.shift_y) % TILE,
            )
            if (thumbnail := _thumbnail_cells(entry, corner)) is not None:
                kept = Cells(_laid(thumbnail.blocks(PITCH), seen), seen.top, seen.left)
                yield Comparison(entry, placement, corner, kept, likeness(seen.luma, kept.luma))


def _thumbnail_cells(entry: Recorded, corner: tuple[int, int]) -> Cells | None:
    cell = CELL << entry.octave
    size = entry.width // cell, entry.height // cell
    try:
        image = Image.open(io.BytesIO(entry.thumbnail), formats=["WEBP"])
        if size[0] * size[1] > _MOST_CELLS or image.width * image.height > _MOST_CELLS:
            return None
        box = 0, 0, image.width * size[0] * cell / entry.width, image.height * size[1] * cell / entry.height
        samples = np.asarray(image.resize(size, Image.Resampling.BICUBIC, box), np.float32).transpose(2, 0, 1)
    except (OSError, ValueError):  # an import may bring anything
        return None
    rgb = samples if len(samples) == 3 else np.where(samples[3] > 200, samples[:3], np.nan)
    return Cells(rgb, corner[1], corner[0])


def _laid(cells: Cells, on: Cells) -> Array:
    """`cells` in the frame of `on`."""
    out = np.full_like(on.rgb, np.nan)
    down, across = cells.top - on.top, cells.left - on.left
    source = cells.rgb[:, max(0, -down) :, max(0, -across) :]
    place = out[:, max(0, down) :, max(0, across) :]
    rows, columns = np.minimum(source.shape[1:], place.shape[1:])
    place[:, :rows, :columns] = source[:, :rows, :columns]
    return out


def _closest(alike: list[Comparison], copy: Cells, frame: Frame, region: Region) -> Comparison:
    if len(alike) == 1:
        return alike[0]
    clipping = clipping_of(frame, region)
    return min(alike, key=lambda each: _misfit(each, copy, clipping))


def _misfit(comparison: Comparison, copy: Cells, clipping: Cells) -> float:
    placement, layout = comparison.placement, layout_of(comparison.placement.sketch)
    blocks = copy.blocks(layout.pitch)
    levels = levels_of([placement.sketch]).reshape(1, layout.rows, layout.columns)
    sketch = _laid(Cells(levels, placement.top // layout.pitch, placement.left // layout.pitch), blocks)[0]
    return misfit(copy, clipping, comparison.kept, sketch, layout.pitch)


def _work(comparison: Comparison, region: Region) -> Work:
    entry, (left, top) = comparison.entry, comparison.corner
    cell = CELL << entry.octave
    shared = Box(left, top, left + entry.width / cell, top + entry.height / cell).within(region.cells)
    area = region.geometry.points(shared.corners).round(1)
    part = (np.array(shared) - (left, top, left, top)) * cell
    return Work(
        id=entry.id,
        name=entry.name,
        recorded=entry.time,
        width=entry.width,
        height=entry.height,
        sha256=entry.sha256,
        similarity=round(comparison.likeness.shapes, 2),
        area=tuple(map(tuple, area.tolist())),
        part=tuple(part.round().astype(int).tolist()),
        clip=None if entry.moment is None else entry.clip or entry.id,
        moment=None if entry.moment is None else entry.moment / 1000,
    )
