"""From all descriptors to the few entries that a copy may show, each with the box where it would lie.

Each entry is tried in every box that is possible for it: first by its coarse blocks, then by its fine ones.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import CELL, MAX_CELLS, TILE
from ..signal.frame import MAX_ASPECT
from ..signal.geometry import Array, Box
from .descriptor import COARSE, FINE, LAYOUT
from .likeness import Plane, agreement, aligned, gradients, softened

MOST = 16  # pictures or clips on a shortlist
_KEPT = 400  # boxes that go on to the fine blocks
_FRAMES = 4  # of one clip, or boxes of one picture
_CLOSE = 0.5  # of the best agreement
_BATCH = 4096  # entries at a time, which stay in the processor's cache
DRIFT = 1 / 12  # of its side: how far a clip may have moved from a frame that was kept
_STEP = 1.08  # between the scales that are tried, and between the shapes
_WIDEST = 10  # steps: a little over a factor of two, in area or in aspect
_NEAR = 0.4  # the agreement above which a picture might be taken for another
_ROUNDING = 6  # of the copy's samples: a quarter of a coarse block
_DIFFERENCES = gradients(torch.eye(COARSE**2).view(-1, COARSE, COARSE)).flatten(1).sign()


class Lead(NamedTuple):
    id: str
    box: Tensor  # in the copy's samples
    loose: bool  # whether that is only a guess


def table_of(descriptors: list[bytes]) -> Array:
    return np.frombuffer(b"".join(descriptors), LAYOUT)


def by_mark(copy: Plane, cells: Box, table: Array) -> list[Lead]:
    """`copy` fills `cells`. The mark gives its scale, and its place to within whole tiles."""
    rows, boxes = _placements(cells, table)
    boxes = (boxes - torch.tensor(cells[:2] * 2)) * (copy.size / torch.tensor(cells.size)).repeat(2)
    boxes = boxes.float()
    if len(rows) > _KEPT:
        rounded = (boxes / _ROUNDING).round().short()  # so that many entries share each box
        _, firsts, which = np.unique(rounded.numpy().view(np.int64), return_index=True, return_inverse=True)
        seen = _units(copy.blocks(_ROUNDING * rounded[torch.from_numpy(firsts)].float(), COARSE, COARSE))
        batches = zip(rows.split(_BATCH), torch.from_numpy(which.ravel()).split(_BATCH), strict=True)
        scores = [torch.linalg.vecdot(seen[each], _coarse(table, some)) for some, each in batches]
        best = torch.cat(scores).topk(_KEPT).indices
        rows, boxes = rows[best], boxes[best]
    return _leads(copy, table, rows, boxes, torch.from_numpy(table["moving"][rows.numpy()]))


def by_look(copy: Plane, table: Array) -> list[Lead]:
    """With no mark: the picture fills half of the frame or more, or the frame half of it. Mirrors count."""
    aspects = table["size"][:, 0] / table["size"][:, 1] / float(copy.size[0] / copy.size[1])
    shapes = (np.log(aspects) / np.log(_STEP)).round().clip(-_WIDEST, _WIDEST)
    inside, found = torch.tensor([_inside_border(copy.luma)]), []
    for shape in np.unique(shapes).tolist():
        boxes = torch.cat([torch.from_numpy(_windows(_STEP**shape)).float() * copy.size.repeat(2), inside])
        boxes = torch.cat([boxes, boxes[:, [2, 1, 0, 3]]])
        seen = _units(copy.blocks(boxes, COARSE, COARSE))
        for rows in torch.from_numpy(np.flatnonzero(shapes == shape)).split(_BATCH):
            scores = (_coarse(table, rows) @ seen.T).view(len(rows), 2, -1)
            best = torch.from_numpy(scores.numpy().argmax(2))  # as it is, and mirrored
            places = best + torch.tensor([0, scores.shape[2]])
            found.append(
                (
                    scores.gather(2, best[:, :, None]).flatten(),
                    rows.repeat_interleave(2),
                    boxes[places.flatten()],
                )
            )
    fits, rows, boxes = map(torch.cat, zip(*found, strict=True))
    kept = fits.topk(min(_KEPT, len(fits))).indices
    return _leads(copy, table, rows[kept], boxes[kept], torch.ones(len(kept), dtype=torch.bool))


def near(luma: Tensor, table: Array) -> Array:
    """The rows that look like this (h, w) picture, frame for frame."""
    coarse, fine = (_units(F.adaptive_avg_pool2d(luma[None], side))[0] for side in (COARSE, FINE))
    rows = torch.cat(
        [some[_coarse(table, some) @ coarse > _NEAR] for some in torch.arange(len(table)).split(_BATCH)]
    )
    return table[rows[_units(_fine(table, rows)) @ fine > _NEAR].numpy()]


def _leads(copy: Plane, table: Array, rows: Tensor, boxes: Tensor, loose: Tensor) -> list[Lead]:
    """The best by their fine blocks, once the `loose` boxes have been aligned."""
    if not len(rows):
        return []
    fine = _fine(table, rows)
    if loose.any():
        boxes[loose] = aligned(copy, boxes[loose], fine[loose])
    seen = copy.blocks(boxes, FINE, FINE)
    # A loose picture that holds all of the copy goes before the crops of it that the copy holds.
    shares = (
        (boxes[:, 2:] - boxes[:, :2]).prod(1).abs() * (~seen.isnan()).float().mean((1, 2)) / copy.size.prod()
    )
    kept = torch.where(loose[:, None, None] & seen.isnan(), seen, fine)
    scores = agreement(gradients(seen), gradients(kept)) * torch.where(loose, shares**0.25, 1)
    works: dict[tuple[int, int], list[Lead]] = {}
    for index in scores.argsort(descending=True)[: (scores >= _CLOSE * scores.max()).sum()].tolist():
        entry = table[int(rows[index])]
        leads = works.setdefault((entry["word"], entry["work"]), [])
        if len(leads) < _FRAMES:
            leads.append(Lead(f"{entry['id']:016x}", boxes[index], bool(loose[index])))
    return [lead for leads in list(works.values())[:MOST] for lead in leads]


def _fine(table: Array, rows: Tensor) -> Tensor:
    return torch.from_numpy(table["fine"][rows.numpy()]).float()


def _coarse(table: Array, rows: Tensor) -> Tensor:
    """As `_units`. For so small a map, a product with the steps of each block alone is far quicker."""
    levels = torch.from_numpy(table["coarse"][rows.numpy()]).flatten(1).float()
    return F.normalize(softened(levels @ _DIFFERENCES))


def _units(luma: Tensor) -> Tensor:
    return F.normalize(gradients(luma).flatten(1).nan_to_num_())


def _placements(cells: Box, table: Array) -> tuple[Tensor, Tensor]:
    """Rows of the table and their boxes, wherever picture and copy share half of the shorter on each axis."""
    sizes = table["size"] / (CELL << table["octave"].astype(int))[:, None]
    shared = np.minimum(sizes, cells.size) / 2
    least, most = cells[:2] + shared - sizes, cells[2:] - shared
    first = least + (table["shift"] - least) % TILE
    counts = ((most - first) // TILE + 1).astype(int)
    totals = counts.prod(1) * (sizes.max(1) < MAX_ASPECT * MAX_CELLS)  # an import may bring any size
    rows = np.repeat(np.arange(len(table)), totals)
    down, across = np.divmod(np.arange(len(rows)) - (totals.cumsum() - totals)[rows], counts[rows, 0])
    corners = first[rows] + TILE * np.column_stack([across, down])
    moving = table["moving"][rows]
    drifts = [
        corners[moving] + np.multiply(way, DRIFT) * sizes[rows[moving]]
        for way in product((-1, 0, 1), repeat=2)
    ]
    rows = np.concatenate([rows[~moving], *[rows[moving]] * len(drifts)])
    corners = np.concatenate([corners[~moving], *drifts])
    return torch.from_numpy(rows), torch.from_numpy(np.hstack([corners, corners + sizes[rows]]))


@cache
def _windows(aspect: float) -> Array:
    """Boxes on a frame of 1×1 for a picture of this shape, half a coarse block apart. One is the frame."""
    boxes = [(0.0, 0.0, 1.0, 1.0)]
    for scale in _STEP ** np.arange(-_WIDEST // 2, _WIDEST // 2 + 1):
        width, height = scale * aspect**0.5, scale / aspect**0.5
        if min(width, 1) * min(height, 1) > 0.45 * max(scale**2, 1):
            boxes += [(x, y, x + width, y + height) for x, y in product(_starts(width), _starts(height))]
    return np.array(boxes)


def _starts(side: float) -> Array:
    steps = round(abs(1 - side) / side * 2 * COARSE)
    return np.linspace(0, 1 - side, steps + 1) if steps else np.array([(1 - side) / 2])


def _inside_border(luma: Tensor) -> Box:
    """Without the rows and columns of one level around it."""
    across, down = ((luma.amax(axis) - luma.amin(axis) > 8).nonzero() for axis in (0, 1))
    if not len(across) or not len(down):
        return Box(0, 0, *luma.shape[::-1])
    return Box(int(across[0]), int(down[0]), int(across[-1]) + 1, int(down[-1]) + 1)
