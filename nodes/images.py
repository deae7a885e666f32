"""The host's IMAGE and VAE, as grow_core takes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import comfy.utils
from torch import Tensor

from ..grow_core import GrowError


def each_picture(image: Tensor) -> Iterator[Tensor]:
    """Views of a batch as (3, H, W), with the host's progress bar and its cancel button."""
    if image.ndim != 4 or len(image) == 0:
        raise GrowError(f"Expected a batch of pictures, not a tensor of shape {tuple(image.shape)}.")
    progress = comfy.utils.ProgressBar(len(image))
    for picture in image:
        comfy.model_management.throw_exception_if_processing_interrupted()
        planes = picture.movedim(2, 0)
        yield planes[:3] if len(planes) >= 3 else planes[:1].expand(3, -1, -1)
        progress.update(1)


@dataclass(frozen=True)
class HostVae:
    vae: Any

    def encode(self, pixels: Tensor) -> Tensor:
        """One picture only: a video VAE would take a batch for frames."""
        return self.vae.encode(pixels.movedim(1, 3))
