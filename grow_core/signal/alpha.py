"""Transparency, and the pages that sites and screenshots flatten it on."""

import torch
from torch import Tensor

from ..errors import GrowError
from .pixels import levels_of, store, strips

PAGES = {"white": 255.0, "black": 0.0}


def checked_alpha(alpha: Tensor | None, pixels: Tensor) -> Tensor | None:
    """`alpha` is (H, W) from 0 to 1. None if it hides nothing."""
    if alpha is None:
        return None
    if alpha.shape != pixels.shape[1:] or not alpha.is_floating_point():
        raise GrowError(
            f"Alpha is a {tuple(pixels.shape[1:])} tensor of floats from 0 to 1 for this picture, "
            f"not {tuple(alpha.shape)} of {alpha.dtype}."
        )
    return None if alpha.amin() >= 1 else alpha


def on_page(levels: Tensor, alpha: Tensor, page: float) -> Tensor:
    """Sites and screenshots flatten transparency, and lose whatever mark lay beneath it."""
    return (levels - page).mul_(alpha.to(levels).clamp(0, 1)).add_(page)


def flattened(pixels: Tensor, alpha: Tensor, page: float = PAGES["white"]) -> Tensor:
    """(3, H, W) bytes."""
    out = torch.empty_like(pixels, dtype=torch.uint8)
    for rows in strips(pixels.shape[1]):
        store(on_page(levels_of(pixels[:, rows]), alpha[rows], page), out[:, rows])
    return out
