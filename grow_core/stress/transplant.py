"""The copy attack: the mark of one posted picture, laid on another. It takes no key and no original."""

import numpy as np
from PIL import Image

from ..format.constants import CELL, TILE, octave_for
from ..signal.pixels import to_pixels
from ..signal.resample import resample
from ..signal.whitening import luma, score


def transplant(marked: Image.Image, target: Image.Image, levels: float = 2.0) -> Image.Image:
    """Silence the picture's edges as the reader does, fold on the tile, and add that at `levels` RMS."""
    cell = CELL << octave_for(marked.height, marked.width)
    rows, columns = marked.height // cell, marked.width // cell
    halves = resample(luma(to_pixels(marked).float())[None], (2 * rows, 2 * columns), cell / 2, lobes=2)
    cells = resample(score(halves), (rows, columns))[0].numpy()
    cells = np.pad(cells, [(0, -rows % TILE), (0, -columns % TILE)])
    tile = cells.reshape(-1, TILE, cells.shape[1] // TILE, TILE).sum((0, 2))
    tiled = Image.fromarray(
        np.tile(tile, (target.height // (cell * TILE) + 1, target.width // (cell * TILE) + 1))
    )
    box = 0, 0, target.width / cell, target.height / cell
    pattern = np.asarray(tiled.resize(target.size, Image.Resampling.LANCZOS, box))
    forged = np.asarray(target) + (levels / pattern.std() * pattern)[..., None]
    return Image.fromarray(forged.round().clip(0, 255).astype(np.uint8))
