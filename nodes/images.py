"""The host's IMAGE and VAE, as grow_core takes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
import torch
from comfy_api.latest import io, ui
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


def colour_copy(image: Tensor) -> Tensor:
    """In float32, since bfloat16 would round a mark away. Alpha is kept, and grey becomes RGB."""
    if image.shape[-1] < 3:
        image = torch.cat([image[..., :1], image[..., :1], image], -1)
    return image.to(torch.float32, copy=True)


def rescue(image: Tensor) -> str:
    """Saves pictures that an error is about to keep from Save Image, and says where they are."""
    files = ui.ImageSaveHelper.save_images(
        colour_copy(image).nan_to_num_(), "GROW_unchecked", io.FolderType.temp, None, compress_level=1
    )
    first = Path(folder_paths.get_temp_directory(), files[0].filename)
    others = " and the files after it" if len(files) > 1 else ""
    return f"Until ComfyUI restarts, what reached this node is kept as {first}{others}."


@dataclass(frozen=True)
class HostVae:
    vae: Any

    def encode(self, pixels: Tensor) -> Tensor:
        """One picture only: a video VAE would take a batch for frames."""
        return self.vae.encode(pixels.movedim(1, 3))
