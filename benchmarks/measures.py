"""How far a marked picture is from its reference. Pictures are (3, H, W) bytes."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity
from torch import Tensor

from grow_core.signal.measures import psnr


def fidelity(reference: Tensor, marked: Tensor) -> dict[str, float]:
    return {
        "psnr": psnr(reference / 255, marked / 255),
        "ssim": float(structural_similarity(reference.numpy(), marked.numpy(), channel_axis=0)),
        "blotch": blotch(reference, marked),
    }


def blotch(reference: Tensor, marked: Tensor) -> float:
    """The 99th percentile of CIEDE2000 where the reference is smooth; NaN if under 2% of it is."""
    first, second = (
        rgb2lab(gaussian_filter(pixels.permute(1, 2, 0).numpy() / 255, (2, 2, 0)))
        for pixels in (reference, marked)
    )
    detail = first[..., 0] - gaussian_filter(first[..., 0], 6)
    smooth = gaussian_filter(detail**2, 8) < 1
    if smooth.mean() < 0.02:
        return math.nan
    return float(np.percentile(deltaE_ciede2000(first[smooth], second[smooth]), 99))
