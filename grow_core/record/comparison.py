"""A copy beside the thumbnails of a shortlist, and which of them it shows."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.frame import Frame
from ..signal.geometry import Box, Geometry
from .descriptor import GREY, planes_of
from .entry import Recorded
from .likeness import SIDES, Likeness, Plane, agreement, aligned, gradients, likeness
from .work import Work

_VIEW = 192  # samples a side of a copy, as a square of the same area
_HOPELESS = 0.35  # the agreement after the first alignment, under which the second is spared


@dataclass(frozen=True)
class View:
    """The luma of a copy in a `box` of some grid, such as its mark's."""

    plane: Plane
    geometry: Geometry
    box: Box

    def on_grid(self, box: Tensor) -> Box:
        """From the plane's samples."""
        corners = box.view(2, 2).numpy() * self.box.size / self.plane.size.numpy() + self.box[:2]
        return Box(*corners.ravel().tolist())


def view_of(frame: Frame, geometry: Geometry, box: Box) -> View:
    columns, rows = (box.size * _VIEW / box.area**0.5).round().clip(2, 8 * _VIEW).astype(int).tolist()
    factor = frame.height // frame.luma.shape[1]
    step = geometry.cell(geometry.points(box.centre)) * box.size[0] / columns / factor
    pool = int(np.clip(step + 0.3, 1, min(frame.luma.shape[1:])))
    luma = F.avg_pool2d(frame.luma[None], pool).cpu()
    points = Geometry(np.linalg.inv(geometry.matrix), 0).grid(box, (rows, columns))
    grid = points.permute(1, 2, 0) * (2 / pool / factor / torch.tensor(luma.shape[:1:-1])) - 1
    luma = F.grid_sample(luma, grid[None], padding_mode="border", align_corners=False)[0, 0]
    luma.masked_fill_(
        (points.amin(0) < 0) | (points[0] > frame.width) | (points[1] > frame.height), torch.nan
    )
    return View(Plane(luma if geometry.sign > 0 else 255 - luma), geometry, box)


@dataclass(frozen=True, eq=False)
class Comparison:
    entry: Recorded
    geometry: Geometry  # from the copy's pixels to the grid of the two boxes
    seen: Box  # the copy
    box: Box  # the whole recorded picture. Mirrored, its left lies right of its right
    likeness: Likeness

    @property
    def shared(self) -> Box:
        return Box.around(self.box.corners).within(self.seen)

    @property
    def fills(self) -> bool:
        return self.shared.area > 0.98 * self.seen.area

    @property
    def explained(self) -> float:
        return self.likeness.detail * self.shared.area

    def work(self, exact: bool = False) -> Work:
        entry, geometry, mirrored = self.entry, self.geometry, self.box.left > self.box.right
        corners = self.shared.corners[[1, 0, 3, 2]] if mirrored else self.shared.corners
        part = (corners[::2] - self.box[:2]) / self.box.size * (entry.width, entry.height)
        area = geometry.points(corners)
        return Work(
            id=entry.id,
            name=entry.name,
            recorded=entry.time,
            width=entry.width,
            height=entry.height,
            sha256=entry.sha256,
            similarity=round(self.likeness.similarity, 2),
            area=tuple(map(tuple, area.round(1).tolist())),
            part=tuple(part.round().astype(int).ravel().tolist()),
            clip=None if entry.moment is None else entry.clip or entry.id,
            moment=None if entry.moment is None else entry.moment / 1000,
            marked=entry.word is not None,
            exact=exact,
            mirrored=mirrored != bool(np.linalg.det(geometry.jacobian(area.mean(0))) < 0),
            grown=entry.grown,
        )


def compare(view: View, entry: Recorded, box: Tensor, loose: bool) -> Comparison:
    """`box` is in the plane's samples. A `loose` one is aligned first."""
    boxes, (luma, opacity) = box[None], torch.from_numpy(planes_of(entry.thumbnail))
    if opacity.min() < 1:  # on whatever ground the copy has
        ground = view.plane.blocks(boxes, *luma.shape)[0][opacity < 0.1].nanmedian()
        luma = luma + (1 - opacity) * (ground - GREY).nan_to_num()
    thumbnail = Plane(luma)
    for side in SIDES[not loose :]:
        kept = thumbnail.shrunk(side)
        boxes = aligned(view.plane, boxes, kept) if loose else boxes
        seen = view.plane.blocks(boxes, *kept.shape[1:])
        if side == SIDES[0] and agreement(gradients(seen), gradients(kept)) < _HOPELESS:
            break
    return Comparison(entry, view.geometry, view.box, view.on_grid(boxes), likeness(seen[0], kept[0]))
