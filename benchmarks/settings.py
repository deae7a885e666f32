"""The settings: which VAE, which pictures, at what size."""

import math
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps
from torch import Tensor

from grow_core.media.pictures import open_picture
from grow_core.signal.pixels import to_image, to_pixels


@dataclass(frozen=True)
class Setting:
    title: str
    vae: str
    side: int  # the root of the area
    square: bool  # or else in the picture's own aspect
    every: int  # takes every nth picture, since large decodes are slow
    grid: int = 8  # sides are multiples of this

    def load(self, path: Path) -> Tensor:
        """(3, H, W) bytes."""
        image = to_image(open_picture(path).pixels)
        aspect = 1.0 if self.square else math.sqrt(image.width / image.height)
        width, height = (self.grid * round(self.side * each / self.grid) for each in (aspect, 1 / aspect))
        return to_pixels(ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS))


SETTINGS = {
    "sd15": Setting("SD, 512²", "sd15", 512, True, 1),
    "sd15-768": Setting("SD, 768²", "sd15", 768, True, 2),
    "sdxl": Setting("SDXL, 1 MP", "sdxl", 1024, False, 2),
    "taef2": Setting("TAEF2, 512²", "taef2", 512, True, 1),
    "taef2-1mp": Setting("TAEF2, 1 MP", "taef2", 1024, False, 2, grid=16),
    "taef2-large": Setting("TAEF2, 1600²", "taef2", 1600, True, 6),
}
