"""Lays one picture on another, and says how alike they then are.

Pictures are compared by their normalised gradients (Haber and Modersitzki, 2006), which a change of tone
leaves alone, and in which lettering adds noise but takes nothing from the rest.
NaN stands where nothing shows.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

SIDES = 32, 72  # samples a side of a picture, as a square of its area: when first aligned, and when compared
_LEAST = 12  # of those samples, on the short side of a long picture
_SOFT = 4.0  # levels: a step of this height counts half as much as any larger one
_COVERED = 0.75  # of a block, for it to count
_WHITE = 254  # levels, above which a copy may be clipped
_LAG = 3  # means of 3×3 samples, two apart, between which shapes are compared
_LEAST_SHAPES = 0.35
# With its z-score: much that partly agrees, or less that does closely.
_LEAST_DETAIL = (0.22, 7.0), (0.6, 5.0)
_STRIKING = (0.94, 7.0), (0.6, 16.0)  # the similarity, with the z-score
_IN_LINE = 0.85  # a near-duplicate with another shift fits best where the mark does not put it


class Plane:
    """A map of luma as a summed-area table, which gives the means of any blocks at one price."""

    def __init__(self, luma: Tensor) -> None:
        self.luma, self.size = luma, torch.tensor(luma.shape[::-1]).float()  # width, height
        planes = torch.stack([(luma - 128).nan_to_num(), ~luma.isnan()])
        self.whole = F.pad(self.size, (2, 0))[None]  # as a box
        self._sums = F.pad(planes.cumsum(1).cumsum(2), (1, 0, 1, 0))[None]

    def shrunk(self, side: int) -> Tensor:
        """(1, rows, columns): all of it, in about `side`² blocks."""
        rows, columns = (
            max(_LEAST, round(side * each / self.luma.numel() ** 0.5)) for each in self.luma.shape
        )
        return self.blocks(self.whole, rows, columns)

    def blocks(self, boxes: Tensor, rows: int, columns: int) -> Tensor:
        """(N, rows, columns) in (N, 4) boxes: left, top, right, bottom. Swapped sides mirror."""
        left, top, right, bottom = (2 * boxes / self.size.repeat(2) - 1).T[:, :, None, None]
        x = torch.lerp(left, right, torch.linspace(0, 1, columns + 1))
        y = torch.lerp(top, bottom, torch.linspace(0, 1, rows + 1)[:, None])
        grid = torch.stack(torch.broadcast_tensors(x, y), 3).flatten(0, 1)[None]
        sums = F.grid_sample(self._sums, grid, padding_mode="border", align_corners=True)
        total, shown = sums.view(2, -1, rows + 1, columns + 1).diff(dim=2).diff(dim=3)
        area = (boxes[:, 2:] - boxes[:, :2]).prod(1)[:, None, None] / (rows * columns)
        return torch.where(shown / area > _COVERED, total / shown + 128, torch.nan)


def gradients(luma: Tensor, lag: int = 1) -> Tensor:
    """(N, h, w) to (N, 2, h − lag, w − lag): across and down, and nearly their signs."""
    here = luma[:, :-lag, :-lag]
    return softened(torch.stack([luma[:, :-lag, lag:] - here, luma[:, lag:, :-lag] - here], 1))


def agreement(seen: Tensor, kept: Tensor) -> Tensor:
    """(N,): the cosine of gradients. What either lacks counts against it, as it is less evidence."""
    seen, kept = (each.flatten(1).nan_to_num() for each in (seen, kept))
    return torch.linalg.vecdot(seen, kept) / (seen.norm(dim=1) * kept.norm(dim=1) + 1e-3)


def aligned(copy: Plane, boxes: Tensor, pictures: Tensor, steps: int = 3) -> Tensor:
    """The boxes, moved and scaled by Lucas and Kanade's method until they best show (N, h, w) pictures."""
    _, rows, columns = pictures.shape
    kept = gradients(pictures)
    down, across = torch.gradient(kept, dim=(2, 3))
    x, y = torch.arange(1, columns) / columns, torch.arange(1, rows)[:, None] / rows
    terms = torch.stack([across * (1 - x), down * (1 - y), across * x, down * y, kept], 1).flatten(2)
    for _ in range(steps):
        seen = gradients(copy.blocks(boxes, rows, columns)).flatten(1)[:, None]
        known = terms * ~seen.isnan()
        normal = known @ known.mT + 0.1 * torch.eye(5)
        fit = torch.linalg.solve(normal, known @ seen.nan_to_num().mT)[:, :, 0]
        moves = (fit[:, :4] / fit[:, 4:].clamp(min=0.5)).clamp(-1, 1)  # of each side, in blocks
        boxes = boxes - moves * ((boxes[:, 2:] - boxes[:, :2]) / torch.tensor([columns, rows])).repeat(1, 2)
    return boxes


@dataclass(frozen=True)
class Likeness:
    """Each figure stops a look-alike that passes the others. Shares are of what the recorded picture has."""

    shapes: float  # the share of coarse steps. A copied mark brings its picture's detail, but few of these
    detail: float  # the share of curvature, which two skies or two horizons do not have in common
    z_score: float  # of the detail, against the same two pictures out of line. A plain picture has little
    in_line: float  # the detail, over the most that any displacement gives
    similarity: float  # the cosine of the shapes

    @property
    def enough(self) -> bool:
        alike = any(self.detail > detail and self.z_score > z_score for detail, z_score in _LEAST_DETAIL)
        return alike and self.shapes > _LEAST_SHAPES and self.in_line > _IN_LINE

    @property
    def striking(self) -> bool:
        """Enough with no mark to say where: a free alignment fits any two simple shapes fairly well."""
        return any(self.similarity > least and self.z_score > z_score for least, z_score in _STRIKING)


SAME = Likeness(1.0, 1.0, math.inf, 1.0, 1.0)


def likeness(seen: Tensor, kept: Tensor) -> Likeness:
    """Of (h, w) blocks of a copy, and of a recorded picture."""
    pair = torch.stack([seen, kept])
    # Where the copy is flat white, what it lacks is no evidence against it.
    blown = F.avg_pool2d(seen[None], 3, 1, 1, count_include_pad=False)[0] > _WHITE
    pair[:, blown | (seen + kept).isnan()] = torch.nan
    shapes, detail = (
        gradients(F.avg_pool2d(pair, 3, 2) / _LAG, _LAG).nan_to_num(),
        _curvatures(pair).nan_to_num(),
    )
    spectra = torch.fft.rfft2(detail)
    fits = torch.fft.irfft2((spectra[0] * spectra[1].conj()).sum(0), detail.shape[2:])
    # Displaced, the two overlap less than they do in line.
    spread = fits.square().sum().div((detail[0, 0] != 0).sum() + 1).sqrt()
    fit = fits[0, 0]
    return Likeness(
        _share(shapes),
        _share(detail),
        float(fit / (spread + 1e-3)),
        float(fit / (fits.max() + 1e-6)),
        float(agreement(shapes[:1], shapes[1:])),
    )


def _curvatures(luma: Tensor) -> Tensor:
    """(N, 3, h − 2, w − 2): second differences across, down and both ways."""
    across, down = luma.diff(dim=2), luma.diff(dim=1)
    both = across.diff(dim=1)[:, 1:, 1:]
    return softened(torch.stack([across.diff(dim=2)[:, 1:-1], down.diff(dim=1)[:, :, 1:-1], both], 1))


def softened(steps: Tensor) -> Tensor:
    """In place. Nearly their signs, so that one strong edge counts for little."""
    return steps.div_(steps.abs().add_(_SOFT))


def _share(pair: Tensor) -> float:
    return float((pair[0] * pair[1]).sum() / (pair[1].square().sum() + 1e-3))
