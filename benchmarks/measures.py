"""How far a marked picture is from its reference. Pictures are (3, H, W) bytes."""

import math
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity
from ssimulacra2 import compute_ssimulacra2
from torch import Tensor

from grow_core.signal.measures import psnr
from grow_core.signal.pixels import to_image


def fidelity(reference: Tensor, marked: Tensor) -> dict[str, float]:
    return {
        "psnr": psnr(reference / 255, marked / 255),
        "ssim": float(structural_similarity(reference.numpy(), marked.numpy(), channel_axis=0)),
        "blotch": blotch(reference, marked),
        **perceptual(reference, marked),
    }


def perceptual(reference: Tensor, marked: Tensor) -> dict[str, float]:
    """SSIMULACRA2, and butteraugli's distance where libjxl's tools are installed."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.ppm") for name in "ab"]
        for path, pixels in zip(paths, (reference, marked), strict=True):
            to_image(pixels).save(path)
        tool = shutil.which("butteraugli_main")
        distance = (
            float(subprocess.check_output([tool, *paths], stderr=subprocess.DEVNULL).split()[0])
            if tool
            else math.nan
        )
        return {"ssimulacra2": float(compute_ssimulacra2(*paths)), "butteraugli": distance}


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
