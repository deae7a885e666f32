"""The host's IMAGE, MASK and VAE, as grow_core takes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import comfy.utils
import torch
import torch.nn.functional as F
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError
from ..grow_core.signal.pixels import levels_of, strips

_ASPECT_TOLERANCE = 0.02
_ERROR = 1.01  # levels by which Load Image can miss "opaque"
_DUST = 1e-3  # levels. Lifts what 1 − (1 − alpha) has left just under a whole level, which would truncate


def mask_input(effect: str) -> io.Input:
    tooltip = f"Optional. Load Image's MASK, which holds the picture's transparency. {effect}"
    return io.Mask.Input("mask", optional=True, tooltip=tooltip)


def each_picture(image: Tensor, mask: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor | None]]:
    """A batch as (3, H, W) views and their alphas, with the host's progress bar and its cancel button."""
    check_batch(image)
    progress = comfy.utils.ProgressBar(len(image))
    for index, picture in enumerate(image):
        comfy.model_management.throw_exception_if_processing_interrupted()
        yield colour_of(picture), _alpha_of(image, mask, index)
        progress.update(1)


def check_batch(image: Tensor) -> None:
    if image.ndim != 4 or len(image) == 0:
        raise GrowError(f"Expected a batch of pictures, not a tensor of shape {tuple(image.shape)}.")


def colour_of(picture: Tensor) -> Tensor:
    """(H, W, C) as a (3, H, W) view."""
    planes = picture.movedim(2, 0)
    return planes[:3] if len(planes) >= 3 else planes[:1].expand(3, -1, -1)


def empty_copy(image: Tensor, mask: Tensor | None) -> Tensor:
    """A batch with the same alpha, and colour yet to be filled. In float32: bfloat16 would lose a mark."""
    check_batch(image)
    transparent = image.shape[3] in (2, 4) or _hides(mask)
    copy = image.new_empty((*image.shape[:3], 3 + transparent), dtype=torch.float32)
    for index, picture in enumerate(copy if transparent else ()):
        picture[..., 3] = _alpha_of(image, mask, index)
    return copy


def with_alpha(image: Tensor, mask: Tensor | None) -> Tensor:
    """The batch itself, unless a mask has transparency to add to it."""
    if not _hides(mask):
        return image
    copy = empty_copy(image, mask)
    for picture, place in zip(image, copy, strict=True):
        _widen(colour_of(picture), colour_of(place))
    return copy


def _hides(mask: Tensor | None) -> bool:
    """Load Image gives an opaque file a mask of almost zero, perhaps of 64×64 whatever its size."""
    return mask is not None and bool(mask.amax() > _ERROR / 255)


def _alpha_of(image: Tensor, mask: Tensor | None, index: int) -> Tensor | None:
    """(H, W) in float32."""
    own = None
    if image.shape[3] in (2, 4):
        own = image[index, ..., -1]
        own = own if own.dtype == torch.float32 else _widen(own, torch.empty_like(own, dtype=torch.float32))
        if 255 - _ERROR <= (top := float(own.amax()) * 255) < 255:  # joined from Load Image's mask
            own = _as_alpha(own * 255, top)
    if mask is None or not _hides(mask):
        return own
    alpha = _from_mask(mask.reshape(-1, *mask.shape[-2:]), image, index)
    return alpha if own is None else alpha.minimum(own)


def _from_mask(masks: Tensor, image: Tensor, index: int) -> Tensor:
    """A MASK is 1 where the picture is transparent. It may be from before an upscale."""
    (count, rows, columns), (height, width) = masks.shape, image.shape[1:3]
    if count not in (1, len(image)) or abs(columns * height / (rows * width) - 1) > _ASPECT_TOLERANCE:
        raise GrowError(
            f"'mask' holds {count} of {columns}×{rows}, which does not fit {len(image)} of {width}×{height} "
            "in 'image'. Give it the mask of these pictures, or disconnect it."
        )
    levels = levels_of(masks[index % count].to(image.device))
    top = 255 - float(levels.amin())
    if (rows, columns) != (height, width):
        levels = F.interpolate(levels[None, None], (height, width), mode="bilinear", antialias=True)[0, 0]
    return _as_alpha(levels.neg_().add_(255), top)


def _as_alpha(levels: Tensor, top: float) -> Tensor:
    """Load Image scales alpha by as little as 256/257, so that what was opaque comes as `top`, or near it."""
    alpha = levels.add_(_DUST).div_(top if top >= 255 - _ERROR else 255)
    alpha.masked_fill_(alpha > (254 + 5 * _DUST) / 255, 1)
    return F.threshold(alpha, 2 * _DUST / 255, 0, inplace=True)


def _widen(planes: Tensor, out: Tensor) -> Tensor:
    """Copies to float32, so that Save Image writes the same levels from it."""
    for rows in strips(planes.shape[-2]):
        part = planes[..., rows, :]
        out[..., rows, :] = (levels_of(part) / 255).where((part >= 0) & (part <= 1), part)
    return out


@dataclass(frozen=True)
class HostVae:
    vae: Any

    def encode(self, pixels: Tensor) -> Tensor:
        """One picture only: a video VAE would take a batch for frames."""
        return self.vae.encode(pixels.movedim(1, 3))
