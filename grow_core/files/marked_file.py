"""Writes a marked copy of a picture file, only if the file itself reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ..detect.pipeline import read_picture, read_through_vae
from ..embed.mark import Mark
from ..embed.picture import mark_picture
from ..errors import GrowError, TooPlainError
from ..format.constants import CELL, octave_for
from ..signal.measures import psnr
from ..signal.pixels import to_image, to_pixels
from ..vae import Vae
from .pictures import Picture, check_output, save_picture


@dataclass(frozen=True)
class MarkedFile:
    psnr: float  # of the visible pixels, before the format's own loss
    notes: tuple[str, ...]  # what the new file does not keep: tell the user


def save_marked(
    picture: Picture, mark: Mark, path: Path | str, strength: float = 1.0, vae: Vae | None = None
) -> MarkedFile:
    """With a `vae`, the mark must read through it too. If this raises, `path` is as it was."""
    check_output(picture, path)
    pixels, fidelity = _mark_what_shows(picture, mark, strength)
    notes = save_picture(picture, pixels, path, check=partial(_verify, mark, vae))
    return MarkedFile(fidelity, tuple(notes))


def _mark_what_shows(picture: Picture, mark: Mark, strength: float) -> tuple[Tensor, float]:
    """The new pixels and their PSNR. Noise stands in for hidden ones: the writer counts least on that."""
    if not picture.transparent:
        marked = mark_picture(picture.pixels, mark, strength)
        return marked.pixels, marked.psnr
    shown = torch.from_numpy(np.asarray(picture.alpha) > 0)
    source = picture.pixels / (1 if picture.pixels.is_floating_point() else 255)
    try:
        pixels = mark_picture(source.where(shown, _noise(*shown.shape)), mark, strength).pixels
    except TooPlainError as error:
        raise TooPlainError(f"{error} Its transparent parts hold no mark.") from error
    return pixels.where(shown, source), psnr(source[:, shown], pixels[:, shown])


def _noise(height: int, width: int) -> Tensor:
    """(3, H, W), in grains of half a cell, which is the detail that the reader sees."""
    grain = (CELL << octave_for(height, width)) // 2
    grains = torch.rand(1, 3, height // grain, width // grain, generator=torch.Generator().manual_seed(0))
    return F.interpolate(grains, (height, width))[0]


def _verify(mark: Mark, vae: Vae | None, saved: Picture) -> None:
    for colour, pixels in _as_shown(saved):
        if mark.message not in read_picture(pixels, mark.key).messages:
            raise TooPlainError(
                f"Too much of this picture is transparent: on a {colour} page its mark would not read, so "
                f"{saved.path} was not written. Crop it, put it on a background, or raise the strength."
            )
    if mark.message not in read_picture(saved.pixels, mark.key).messages:
        raise GrowError(
            f"The mark would not read from the {saved.metadata.format} file, "
            f"so {saved.path} was not written. Raise the strength, or choose a lossless format such as PNG."
        )
    if vae is not None and mark.message not in read_through_vae(saved.pixels, mark.key, vae).messages:
        raise GrowError(
            f"The mark does not read through this VAE, so {saved.path} was not written. "
            "Raise the strength, or mark without the VAE."
        )


def _as_shown(picture: Picture) -> Iterator[tuple[str, Tensor]]:
    """Sites and screenshots flatten transparency, and with it any part of the mark that lay beneath."""
    if picture.alpha is not None and picture.transparent:
        image = to_image(picture.pixels)
        for colour in ("white", "black"):
            yield (
                colour,
                to_pixels(Image.composite(image, Image.new("RGB", image.size, colour), picture.alpha)),
            )
