"""An adapter for any VAE, by ridge regression on what its encoder makes of made-up pictures.

Some latents are close to linear in luma. Others, such as Flux 2's, hold detail divided by the local
contrast. So contrast is regressed too, and the filters work on detail scaled by a power of it.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import CELL
from ..signal.resample import resample
from ..signal.whitening import luma, soften
from .adapter import Preview

_EXPONENTS = (0.0, 0.5, 1.0)  # of contrast
_CONTRAST_FLOOR = 0.7  # RMS levels, under which nothing is scaled up further
_BROAD = 4  # cells: brightness is taken this coarsely, which keeps its errors out of the mark's band
_LATENT_RIDGE, _PATTERN_RIDGE = 0.1, 0.01


@dataclass(frozen=True)
class Examples:
    pixels: Tensor  # (N, 3, H, W) in 0..1
    latent: Tensor  # (N, C, h, w)
    change: Tensor  # (N, H, W) in levels
    response: Tensor  # (N, C, h, w): what that change did to the latent


@dataclass(frozen=True)
class Filter:
    """A 3×3 convolution."""

    weight: Tensor
    bias: Tensor | None

    def __call__(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps, self.weight, self.bias, padding=1)


@dataclass(frozen=True)
class LinearAdapter:
    downscale: int
    centre: Tensor  # (C, 1, 1): the mean latent
    view: Filter  # to brightness, the log of the scale, and scaled detail
    lift: Filter  # from scaled change to the latent's
    contrast: float = 1.0  # restores the detail that regression shrinks

    def __call__(self, latent: Tensor) -> Preview:
        fine, cells = _samples(self.downscale)
        broad, scale, detail = self.view(latent - self.centre).split([1, cells**2, fine**2], 1)
        scale = F.pixel_shuffle(scale, cells).clamp(0, 4).exp()
        detail, span = F.pixel_shuffle(detail, fine), _span(self.downscale)
        size = detail.shape[2:]
        shown = _broad(broad, span, size).addcmul(
            _detail(detail, span * fine), _enlarged(scale, size), value=self.contrast
        )
        # Once to undo the scale, and once more to spare edges, where a fixed filter errs most.
        return Preview(
            shown[:, 0], lambda change: self.lift(F.pixel_unshuffle(change[:, None] / scale**2, cells))
        )


def fit_adapter(examples: Examples) -> LinearAdapter:
    """With the power of contrast that explains the encoder best."""
    downscale = examples.pixels.shape[2] // examples.latent.shape[2]
    fine, cells = _samples(downscale)
    rows, columns = examples.latent.shape[2:]
    plane = resample(255 * luma(examples.pixels), (fine * rows, fine * columns), lobes=2)[:, None]
    change = resample(examples.change, (cells * rows, cells * columns))[:, None]
    contrast = _contrast(examples.pixels, (cells * rows, cells * columns))

    def lift(scale: Tensor) -> tuple[Filter, float]:
        return _regress(F.pixel_unshuffle(change / scale, cells), examples.response, _PATTERN_RIDGE)

    scale = min((contrast**exponent for exponent in _EXPONENTS), key=lambda scale: lift(scale)[1])
    span, centre = _span(downscale), examples.latent.mean((0, 2, 3))[:, None, None]
    slow = torch.cat([F.avg_pool2d(plane, fine), F.pixel_unshuffle(scale.log(), cells)], 1)
    detail = F.pixel_unshuffle(_detail(plane, span * fine) / _enlarged(scale, plane.shape[2:]), fine)
    means = slow.mean((0, 2, 3))
    to_slow, _ = _regress(examples.latent - centre, slow - means[:, None, None], _LATENT_RIDGE)
    to_detail, _ = _regress(_detail(examples.latent, span), detail, _LATENT_RIDGE)
    view = Filter(torch.cat([to_slow.weight, to_detail.weight]), F.pad(means, (0, fine**2)))
    return LinearAdapter(downscale, centre, view, lift(scale)[0])


def _span(downscale: int) -> int:
    """In latent samples."""
    return max(2, _BROAD * CELL // downscale)


def _broad(maps: Tensor, span: int, size: tuple[int, ...]) -> Tensor:
    return _enlarged(F.avg_pool2d(maps, span, ceil_mode=True), size)


def _detail(maps: Tensor, span: int) -> Tensor:
    return maps - _broad(maps, span, maps.shape[2:])


def _samples(downscale: int) -> tuple[int, int]:
    """To a side of a latent sample: of luma, and of the pattern."""
    return max(1, 2 * downscale // CELL), max(1, downscale // CELL)


def _contrast(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """(N, 1, *size): 1 on a flat colour, and growing with the RMS of detail."""
    plane = resample(255 * luma(pixels), (2 * pixels.shape[2] // CELL, 2 * pixels.shape[3] // CELL), lobes=2)
    power = soften((plane[:, None] - soften(plane[:, None])).square())
    return (1 + resample(power, size, lobes=1).clamp(min=0) / _CONTRAST_FLOOR**2).sqrt()


def _enlarged(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.interpolate(maps, size, mode="bilinear")


def _regress(inputs: Tensor, targets: Tensor, ridge: float) -> tuple[Filter, float]:
    """The filter, and the squared error that it leaves. On the CPU, since not every GPU has float64."""
    patches = F.unfold(inputs.cpu(), 3, padding=1).mT.flatten(0, 1)
    wanted = targets.cpu().flatten(2).mT.flatten(0, 1)
    gram = (patches.T @ patches).double()
    gram += torch.diag(ridge * gram.diagonal() + 1e-9)
    weights = torch.linalg.solve(gram, (patches.T @ wanted).double()).float()
    error = float((patches @ weights - wanted).square().sum())
    return Filter(weights.T.reshape(-1, inputs.shape[1], 3, 3).to(inputs.device), None), error
