"""Transparent pictures. Sites and screenshots flatten them, and lose whatever mark lay beneath."""

import torch
from torch import Tensor

from ..errors import GrowError

PAGES = {"white": 1.0, "black": 0.0}


def checked_alpha(alpha: Tensor | None, pixels: Tensor) -> Tensor | None:
    """`alpha` is (H, W) from 0 to 1. None if it hides nothing."""
    if alpha is None:
        return None
    if alpha.shape != pixels.shape[1:] or not alpha.is_floating_point():
        raise GrowError(
            f"Alpha is a {tuple(pixels.shape[1:])} tensor of floats from 0 to 1 for this picture, "
            f"not {tuple(alpha.shape)} of {alpha.dtype}."
        )
    return None if alpha.min() >= 1 else alpha


def on_page(pixels: Tensor, alpha: Tensor, page: float) -> Tensor:
    source = pixels / 255 if pixels.dtype == torch.uint8 else pixels.float().clamp(0, 1)
    return (source - page) * alpha.to(source).clamp(0, 1) + page
