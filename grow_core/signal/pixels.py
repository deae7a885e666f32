"""Pictures as Pillow images and as (3, H, W) tensors."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image

MAX_PIXELS = 150_000_000
_STRIP_ROWS = 64  # a multiple of every octave's factor, so that a strip shrinks evenly


def strips(height: int) -> Iterator[slice]:
    """Rows, a few at a time, so that a large picture is never copied whole."""
    return (slice(top, min(top + _STRIP_ROWS, height)) for top in range(0, height, _STRIP_ROWS))


def to_pixels(image: Image.Image) -> torch.Tensor:
    """An image as uint8 (3, H, W): a view of a new (H, W, 3) buffer."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in strips(image.height):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        pixels[rows] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return torch.from_numpy(pixels).permute(2, 0, 1)


def to_image(pixels: torch.Tensor) -> Image.Image:
    """(3, H, W), uint8 or floats in 0..1, as an RGB image."""
    if pixels.is_floating_point():
        pixels = to_levels(pixels, 255).to(torch.uint8)
    return Image.fromarray(pixels.permute(1, 2, 0).contiguous().cpu().numpy())


def to_levels(pixels: torch.Tensor, top: int) -> torch.Tensor:
    return pixels.detach().float().clamp(0, 1).mul_(top).round_()


def levels_of(pixels: torch.Tensor) -> torch.Tensor:
    """Bytes or floats as new float32 levels from 0 to 255.

    Half precision cannot hold k/255, and Save Image truncates: what was a whole level is made so again.
    """
    if not pixels.is_floating_point():
        return pixels.float()
    levels = pixels.float().clamp(0, 1).mul_(255)
    if pixels.element_size() > 2:
        return levels
    whole = levels.round()
    return whole.where((whole - levels).abs() <= 128 * torch.finfo(pixels.dtype).eps, levels)


def store(levels: torch.Tensor, out: torch.Tensor) -> None:
    """Into bytes, or floats from 0 to 1."""
    out.copy_(levels / 255 if out.is_floating_point() else levels.round())
