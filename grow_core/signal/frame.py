"""A picture made ready for reading: checked, and shrunk to a size whose cost is bounded."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import GrowError
from .pixels import MAX_PIXELS
from .resample import resample
from .whitening import luma

MIN_SIDE = 48
MAX_ASPECT = 32
_WORKING_SIDE = 768  # still over four samples a cell, at the most cells that a picture is marked with
_STRIP_PIXELS = 1 << 20


@dataclass(frozen=True)
class Frame:
    rgb: Tensor  # (3, h, w) in levels
    luma: Tensor  # (1, h, w)
    height: int  # of the picture that it covers, in that picture's pixels
    width: int

    @property
    def side(self) -> float:
        return math.sqrt(self.height * self.width)

    def sampled(self, planes: Tensor, spacing: float) -> Tensor:
        """`rgb` or `luma`, with about `spacing` of the picture's pixels between samples."""
        size = (max(4, round(self.height / spacing)), max(4, round(self.width / spacing)))
        return resample(planes, size, lobes=2)


def check_picture(pixels: Tensor) -> None:
    if (
        pixels.ndim != 3
        or len(pixels) != 3
        or not (pixels.is_floating_point() or pixels.dtype == torch.uint8)
    ):
        raise GrowError(
            f"A picture is a (3, height, width) tensor of bytes, or of floats from 0 to 1, "
            f"not {tuple(pixels.shape)} of {pixels.dtype}."
        )
    _, height, width = pixels.shape
    if min(height, width) < MIN_SIDE:
        raise GrowError(f"At {width}×{height} the picture is too small to hold a mark.")
    if height * width > MAX_PIXELS:
        raise GrowError(f"At {width}×{height} the picture is over the limit of {MAX_PIXELS:,} pixels.")
    if max(height, width) > MAX_ASPECT * min(height, width):
        raise GrowError(
            f"At {width}×{height} the picture is longer than {MAX_ASPECT} to 1. Cut it into parts."
        )


def frame_of(pixels: Tensor, device: torch.device, side: int = _WORKING_SIDE) -> Frame:
    """Halved as often as leaves `side`. It goes strip by strip, so a large picture is never copied whole."""
    check_picture(pixels)
    _, height, width = pixels.shape
    factor = 1 << max(0, int(math.log2(math.sqrt(height * width) / side)))
    height, width = height - height % factor, width - width % factor
    rows = max(1, _STRIP_PIXELS // width // factor) * factor
    rgb = torch.empty(3, height // factor, width // factor, device=device)
    for strip, place in zip(
        pixels[:, :height, :width].split(rows, 1), rgb.split(rows // factor, 1), strict=True
    ):
        place.copy_(F.avg_pool2d(strip[None].to(device).float(), factor)[0] if factor > 1 else strip)
    if pixels.is_floating_point():
        if not rgb.sum().isfinite():
            raise GrowError(
                "The picture has NaN or infinite pixels. A VAE in half precision can cause this: "
                "try it in float32 or bfloat16."
            )
        rgb.mul_(255).clamp_(0, 255)
    return Frame(rgb, luma(rgb)[None], height, width)
