"""Which recorded picture a copy shows. Anyone can copy a mark, so the picture itself must agree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from torch import Tensor

from ..detect.regions import Region, whole_frame
from ..detect.significance import Verdict
from ..format.constants import CELL, MAX_CELLS, TILE
from ..signal.frame import Frame
from ..signal.geometry import Array, Box, Geometry
from .comparison import Comparison, View, compare, view_of
from .database import Record
from .descriptor import prefix, work_of
from .digest import pixels_sha256
from .entry import Recorded
from .likeness import SAME
from .shortlist import MOST, Lead, by_look, by_mark, table_of
from .work import Naming, Work

MOST_LOOKALIKES = MOST
_MOST_CELLS = 512**2  # a region with more is no picture's
_RIVAL = 0.6  # of what the best entry explains: one that explains more is not ruled out
_THROUGHOUT = 0.65  # the share of its detail at which a picture shows beyond its mark. A clean copy has 0.8
_OFF = 0.8  # the ratio of areas beyond which a picture's outline replaces its mark's


@dataclass(frozen=True)
class Lookalike:
    work: Work
    word: int | None  # None if the picture was never marked
    octave: int
    region: Region  # where its mark would lie


def identify(
    frame: Frame,
    region: Region,
    verdict: Verdict,
    record: Record,
    sha256: str | None = None,
    pixels: Tensor | None = None,
    alpha: Tensor | None = None,
) -> list[tuple[Region, Naming]]:
    """One for each recorded picture in the region, or else the region and no name.

    The hash of the copy's file decides outright, and so does that of its pixels where looks do not.
    """
    word, nothing = verdict.word, [(region, Naming())]
    if word is None or region.cells.area > _MOST_CELLS:  # the picture may be on record for several recipients
        return nothing

    def by_hash(digest: str | None) -> list[tuple[Region, Naming]]:
        own = [entry for entry in record.with_hash(digest) if entry.word == word] if digest else []
        return [(region, Naming(_itself(entry).work(exact=True))) for entry in own[:1]]

    if exact := by_hash(sha256):
        return exact
    found = [
        _named(region, rivals) for rivals in _by_place(_shown(frame, region, word, verdict.octave, record))
    ]
    if pixels is not None and not any(naming.work for _, naming in found):
        found = by_hash(pixels_sha256(pixels, alpha)) or found
    return found or nothing


def lookalikes(frame: Frame, record: Record, sha256: str | None = None) -> list[Lookalike]:
    """The recorded pictures that a copy with no mark resembles, best first."""
    if own := record.with_hash(sha256) if sha256 else []:
        return [_lookalike(_itself(own[0]), exact=True)]
    if not len(table := table_of(record.descriptors())):
        return []
    view = view_of(frame, Geometry(np.eye(3), 0), Box(0, 0, frame.width, frame.height))
    alike = _alike(view, by_look(view.plane, table), record)
    return [_lookalike(each) for each in _rivals([each for each in alike if each.likeness.striking])]


def _shown(frame: Frame, region: Region, word: int, octave: int, record: Record) -> list[Comparison]:
    """The entries that agree with the copy just where the mark puts them.

    A mark can show in only a part of its picture, so the whole frame is tried first, if it could be one.
    """

    def within(cells: Box) -> list[Comparison]:
        view = cache(lambda: view_of(frame, region.geometry, cells))
        for table in _tables(cells if cells is whole else None, word, octave, record):
            if len(table) and (alike := _alike(view(), by_mark(view().plane, cells, table), record)):
                return [each for each in alike if _overlap(each.shared, region.cells) > 0.5]
        return []

    box = Box(0, 0, frame.width, frame.height)
    whole = region.cells if region.whole else whole_frame(region.geometry, box).cells
    if region.whole or not region.geometry.holds_over(box) or whole.area > 2 * MAX_CELLS**2:
        return within(region.cells)
    wide = within(whole)
    return wide if wide and wide[0].likeness.detail > _THROUGHOUT else within(region.cells) or wide


def _tables(frame: Box | None, word: int, octave: int, record: Record) -> Iterator[Array]:
    """First those of which the frame would be the whole: no crop hits their size and shift by chance."""
    if frame:
        shift = (round(edge) % TILE for edge in frame[:2])
        table = table_of(record.descriptors(prefix(word, octave, *shift)))
        yield table[np.abs(table["size"] / (CELL << octave) - frame.size).max(1) < 1]
    yield table_of(record.descriptors(prefix(word, octave)))


def _alike(view: View, leads: list[Lead], record: Record) -> list[Comparison]:
    """Best first."""
    entries = {entry.id: entry for entry in record.with_ids(lead.id for lead in leads)}
    compared = (compare(view, entries[id], box, loose) for id, box, loose in leads if id in entries)
    return sorted((each for each in compared if each.likeness.enough), key=lambda each: -each.explained)


def _by_place(alike: list[Comparison]) -> Iterator[list[Comparison]]:
    """Those that compete for one part of the copy, together."""
    while alike:
        here = [each for each in alike if _overlap(each.shared, alike[0].shared) > 0.25]
        yield _rivals(here)
        alike = [each for each in alike if each not in here]


def _overlap(one: Box, other: Box) -> float:
    return one.within(other).area / min(one.area, other.area)


def _rivals(alike: list[Comparison]) -> list[Comparison]:
    """Each work once, unless it explains far less than the best."""
    works: dict[object, Comparison] = {}
    for each in alike:
        works.setdefault((each.entry.word, work_of(each.entry)), each)
    return [each for each in works.values() if each.explained > _RIVAL * alike[0].explained]


def _named(region: Region, rivals: list[Comparison]) -> tuple[Region, Naming]:
    best = rivals[0]
    if best.entry.moment is None and not _OFF < best.shared.area / region.cells.area < 1 / _OFF:
        region = replace(region, cells=best.shared, whole=best.fills)
    works = sorted((each.work() for each in rivals), key=lambda work: work.recorded)
    return region, Naming(works[0]) if len(works) == 1 else Naming(candidates=tuple(works))


def _itself(entry: Recorded) -> Comparison:
    box = Box(0, 0, entry.width, entry.height)
    return Comparison(entry, Geometry(np.eye(3), 0), box, box, SAME)


def _lookalike(comparison: Comparison, exact: bool = False) -> Lookalike:
    entry, box = comparison.entry, comparison.box
    scales = (entry.width, entry.height) / box.size / (CELL << entry.octave)
    geometry = Geometry.affine(
        np.diag(scales), np.array(box[:2]), np.array([entry.shift_x, entry.shift_y]), 0
    )
    cells = Box.around(geometry.cells(comparison.shared.corners))
    return Lookalike(
        comparison.work(exact), entry.word, entry.octave, Region(geometry, cells, comparison.fills)
    )
