"""Copies of a picture as others will see it: shrunk, flattened on a page, recompressed."""

import io
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ..format.constants import octave_for
from ..signal.alpha import PAGES, on_page
from ..signal.pixels import levels_of, strips, to_image, to_pixels

FAINTEST = 0.3  # of the highest alpha. Fainter parts, such as a matte's haze, count as hidden
QUALITY = 80  # of a JPEG. Sites use about this, and a mark that it removes is of no use


def shrink_factor(pixels: Tensor) -> int:
    return 1 << octave_for(*pixels.shape[1:])


def shrunk(pixels: Tensor, alpha: Tensor | None = None, page: float = PAGES["white"]) -> Tensor:
    """(3, h, w) from 0 to 1, at the size where a cell has 8 pixels. That is at most 2 megapixels."""
    factor = shrink_factor(pixels)
    out = pixels.new_empty((3, pixels.shape[1] // factor, pixels.shape[2] // factor), dtype=torch.float32)
    for rows in strips(out.shape[1] * factor):
        levels = levels_of(pixels[:, rows])
        if alpha is not None:
            levels = on_page(levels, alpha[rows], page)
        place = out[:, rows.start // factor : rows.stop // factor]
        place.copy_(F.avg_pool2d(levels[None], factor)[0] if factor > 1 else levels)
    return out.div_(255)


def views_of(pixels: Tensor, alpha: Tensor | None) -> Iterator[Tensor]:
    """Shrunk, as a program that ignores alpha shows it, and then as one that does not."""
    yield shrunk(pixels)
    if alpha is not None:
        yield shrunk(pixels, alpha)


def recompressed(pixels: Tensor) -> Tensor:
    file = io.BytesIO()
    to_image(pixels).save(file, "JPEG", quality=QUALITY)
    return to_pixels(Image.open(file)).to(pixels.device)
