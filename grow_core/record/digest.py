"""The hash by which the record knows a picture, whatever file holds it."""

import hashlib

from torch import Tensor

from ..signal.clip import Clip
from ..signal.pixels import strips, to_image


def pixels_sha256(pixels: Tensor, alpha: Tensor | None = None) -> str:
    """Of the 8-bit RGB rows of (3, H, W) and then, if any part is transparent, those of (H, W) `alpha`."""
    digest = hashlib.sha256()
    for rows in strips(pixels.shape[1]):
        digest.update(to_image(pixels[:, rows]).tobytes())
    if alpha is not None and alpha.min() < 254.5 / 255:
        for rows in strips(len(alpha)):
            digest.update((255 * alpha[rows].float()).round().byte().cpu().numpy().tobytes())
    return digest.hexdigest()


def clip_sha256(clip: Clip) -> str:
    """Of all of it, since two clips can differ in one frame."""
    parts = (
        [clip.sha256] if clip.sha256 else [pixels_sha256(clip.picture(index)) for index in range(len(clip))]
    )
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()
