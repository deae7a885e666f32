"""Reads a picture as it comes in a batch: perhaps transparent, perhaps unfit to be read at all."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..detect.search import Cancel
from ..errors import GrowError
from ..keys.key import Key
from ..reading.pipeline import read_picture
from ..reading.result import Reading
from ..signal.frame import check_picture
from ..vae import Vae
from .copies import PAGES, checked_alpha, flattened


def read_any(
    pixels: Tensor,
    key: Key | Sequence[Key],
    vae: Vae | None = None,
    blind: bool = False,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
    cancel: Cancel = lambda: None,
    other_keys: Sequence[Key] = (),
) -> Reading:
    """As `read_picture`, but a picture that it refuses is "not found", with the reason as its advice."""
    if reason := unreadable(pixels):
        return Reading(p_value=1.0, matches=(), advice=reason)
    read = partial(read_picture, key=key, blind=blind, device=device, cancel=cancel, other_keys=other_keys)
    reading = read(pixels, vae=vae)
    if reading.found or (alpha := checked_alpha(alpha, pixels)) is None:
        return reading
    # What is hidden can drown the mark in what shows.
    shown = (read(flattened(pixels, alpha, page)) for page in PAGES.values())
    return next((each for each in shown if each.found), reading)


def unreadable(pixels: Tensor) -> str | None:
    """Why the reader would refuse this picture, if it would."""
    try:
        check_picture(pixels)
    except GrowError as error:
        return str(error)
    if pixels.is_floating_point() and not (pixels.amin().isfinite() and pixels.amax().isfinite()):
        return "The picture has NaN or infinite pixels. A VAE in half precision can cause this."
    return None
