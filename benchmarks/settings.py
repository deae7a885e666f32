"""The two settings: which VAE, which pictures, at what size."""

import math
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps
from torch import Tensor

from grow_core.embed.families import Family, family_for
from grow_core.files.pictures import open_picture
from grow_core.signal.pixels import to_image, to_pixels


@dataclass(frozen=True)
class Setting:
    vae: str
    family: Family
    square: int | None  # a square of this side, or else about a megapixel in the picture's own aspect
    every: int  # takes every nth picture, since a decode at a megapixel is slow

    def load(self, path: Path) -> Tensor:
        """(3, H, W) bytes."""
        image = to_image(open_picture(path).pixels)
        scale = 1024 / math.sqrt(image.width * image.height)
        size = (8 * round(image.width * scale / 8), 8 * round(image.height * scale / 8))
        return to_pixels(
            ImageOps.fit(image, (self.square,) * 2 if self.square else size, Image.Resampling.LANCZOS)
        )


# The RGB factors are ComfyUI's for these two latent formats.
_SD = [
    [0.3512, 0.2297, 0.3227],
    [0.3250, 0.4974, 0.2350],
    [-0.2829, 0.1762, 0.2721],
    [-0.2120, -0.2616, -0.7177],
]
_SDXL = [
    [0.3651, 0.4232, 0.4341],
    [-0.2533, -0.0042, 0.1068],
    [0.1076, 0.1111, -0.0362],
    [-0.3165, -0.2492, -0.2188],
]
SETTINGS = {
    "sd15": Setting("sd15", family_for(["SD15"], _SD), 512, 1),
    "sdxl": Setting("sdxl", family_for(["SDXL"], _SDXL, [0.1084, -0.0175, -0.0011]), None, 2),
}
