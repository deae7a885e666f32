"""Openly licensed pictures to test on."""

import numpy as np
import skimage.data
import torch
from PIL import Image, ImageOps


def astronaut(width=256, height=256):
    """NASA's public-domain portrait of Eileen Collins, which ships with scikit-image."""
    return ImageOps.fit(Image.fromarray(skimage.data.astronaut()), (width, height), Image.Resampling.LANCZOS)


def as_image(picture):
    """A PIL picture as the host's IMAGE: (1, H, W, 3) in 0..1."""
    return torch.from_numpy(np.array(picture.convert("RGB")))[None] / 255


def rocket(width=384, height=384):
    """SpaceX's public-domain launch photograph, from scikit-image. Its sky holds a mark at small sizes."""
    return ImageOps.fit(Image.fromarray(skimage.data.rocket()), (width, height), Image.Resampling.LANCZOS)
