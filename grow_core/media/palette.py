"""Fits marked pixels back into 256 colours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..format.constants import LUMA
from ..signal.pixels import strips

_SIZE = 256
_MAX_SHADES = 1 << 14  # of the marked picture: a few for each of its original's
_MAX_STEP = 8  # levels between two colours that are dithered together; more shows as specks


def to_palette(image: Image.Image, original: NDArray[np.uint8]) -> Image.Image | None:
    """An RGB or RGBA image in its `original` palette (N, 4), and what of its own shades still fits.

    Each other shade is a mixture of the two nearest colours either side of its brightness. Alpha is exact.
    """
    image = image.convert("RGBA")
    if (counted := image.getcolors(_MAX_SHADES)) is None:
        return None
    shades = np.array([shade for _, shade in sorted(counted, reverse=True)], np.uint8)
    wanted = _packed(shades if len(shades) <= _SIZE else np.concatenate([original, shades]))
    palette = np.array(list(dict.fromkeys(wanted.tolist()))[:_SIZE], np.uint32).view(np.uint8).reshape(-1, 4)
    shades = shades[np.argsort(_packed(shades))]
    near, far, share = _mixtures(shades, palette)
    indices = np.empty((image.height, image.width), np.uint8)
    for rows in strips(image.height):
        strip = np.asarray(image.crop((0, rows.start, image.width, rows.stop)))
        shade = np.searchsorted(_packed(shades), _packed(strip))
        indices[rows] = np.where(_thresholds(rows, image.width) < share[shade], far[shade], near[shade])
    result = Image.fromarray(indices)
    result.putpalette(palette[:, :3].tobytes())
    if palette[:, 3].min() < 255:
        result.info["transparency"] = palette[:, 3].tobytes()
    return result


def _packed(colours: NDArray[np.uint8]) -> NDArray[np.uint32]:
    return np.ascontiguousarray(colours).view(np.uint32)[..., 0]


def _mixtures(shades: NDArray[np.uint8], palette: NDArray[np.uint8]) -> tuple[NDArray[Any], ...]:
    """For each shade: the nearest colour, the one to mix it with, and that one's share."""
    offsets = palette.astype(np.float32) - shades[:, None]  # (shades, colours, 4)
    distance = np.where(offsets[..., 3] == 0, np.sqrt(np.square(offsets[..., :3]).mean(2)), np.inf)
    brighter, each = offsets[..., :3] @ np.array(LUMA, np.float32), np.arange(len(shades))
    near = distance.argmin(1)
    error = brighter[each, near]
    distance[brighter * error[:, None] >= 0] = np.inf
    far = distance.argmin(1)
    share = np.zeros(len(shades))
    np.divide(error, error - brighter[each, far], out=share, where=distance[each, far] <= _MAX_STEP)
    return near, far, share


def _thresholds(rows: slice, width: int) -> NDArray[np.float64]:
    """The R2 low-discrepancy sequence as a dither mask: its noise lies above the mark's band."""
    y, x = np.ogrid[rows, :width]
    return (0.7548776662 * x + 0.5698402910 * y) % 1
