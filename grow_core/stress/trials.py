"""Tries a marked picture against edits, to show what its mark survives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from random import Random
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..errors import GrowError
from ..keys.key import Key
from ..reading.pipeline import read_any, unreadable
from ..reading.result import Reading
from ..signal.alpha import PAGES, checked_alpha, flattened
from ..signal.measures import psnr
from ..signal.pixels import to_image, to_pixels
from ..vae import Vae
from .edits import SUITES, Edit
from .scenes import SCENE_EDITS

READ, MARK_ONLY, LOST, UNTESTED = "message read", "mark only", "lost", "not tested"
ALL, SCENES = "all", "scenes"
CHOICES = (*SUITES, ALL, SCENES)
GAIN = 10  # of the amplified difference
PREVIEW = 512  # pictures are kept no larger, since a suite of large ones would fill the memory


@dataclass(frozen=True)
class Trial:
    edit: str
    preview: Image.Image
    reading: Reading
    result: str  # READ, MARK_ONLY, LOST or UNTESTED

    def report(self) -> dict[str, Any]:
        return {"edit": self.edit, "result": self.result, "p_value": self.reading.p_value}


@dataclass(frozen=True)
class Comparison:
    psnr: float
    original: Image.Image
    marked: Image.Image
    difference: Image.Image  # times GAIN, around middle grey


def edits_in(suite: str) -> dict[str, Edit]:
    """One of SUITES, ALL of them, or the SCENES."""
    if suite == SCENES:
        return SCENE_EDITS
    if suite == ALL:
        return {name: edit for edits in SUITES.values() for name, edit in edits.items()}
    if suite not in SUITES:
        raise GrowError(f"There is no suite named '{suite}'. Pick one of {', '.join(CHOICES)}.")
    return SUITES[suite]


def stress(
    pixels: Tensor,
    key: Key,
    edits: Mapping[str, Edit],
    vae: Vae | None = None,
    blind: bool = False,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
) -> Iterator[Trial]:
    """Edit and read, one trial at a time. `pixels` is (3, H, W), and must hold a mark of `key`.

    With `alpha`, the picture is tested on a white page, or on a black one if it reads only there.
    """
    if reason := unreadable(pixels):
        raise GrowError(reason)
    alpha = checked_alpha(alpha, pixels)
    for shown in [pixels] if alpha is None else (flattened(pixels, alpha, page) for page in PAGES.values()):
        if (unedited := read_any(shown, key, vae, device=device)).found:
            break
    else:
        raise GrowError(
            f"Even unedited, this picture shows no mark of the key '{key.name}', so there is nothing to "
            "test. Give it a marked picture, and the key that marked it."
        )
    image = to_image(shown)
    for name, edit in edits.items():
        edited = edit(image, Random(name))  # the same crop on every run, and in every suite
        reading = read_any(to_pixels(edited), key, vae, blind, device)
        yield Trial(name, _preview(edited), reading, _result(reading, unedited))


def untested(pixels: Tensor, edits: Mapping[str, Edit], reason: str) -> list[Trial]:
    """Stands in for a picture that `stress` refused, so that a batch keeps one result for each."""
    preview, reading = _preview(to_image(pixels)), Reading(p_value=1.0, matches=(), advice=reason)
    return [Trial(name, preview, reading, UNTESTED) for name in edits]


def compare(original: Tensor, marked: Tensor) -> Comparison:
    """Both are (3, H, W), floats from 0 to 1."""
    if original.shape != marked.shape:
        sizes = [f"{each.shape[2]}×{each.shape[1]}" for each in (original, marked)]
        raise GrowError(
            f"The original is {sizes[0]} and the marked picture {sizes[1]}. "
            "Give the same picture before and after marking, or leave the original out."
        )
    original, marked = original.float().cpu(), marked.float().cpu()
    difference = (0.5 + GAIN * (marked - original)).clamp_(0, 1)
    previews = (_preview(to_image(each)) for each in (original, marked, difference))
    return Comparison(psnr(original, marked), *previews)


def _preview(image: Image.Image) -> Image.Image:
    scale = PREVIEW / max(image.size)
    return image.resize((ceil(image.width * scale), ceil(image.height * scale)), Image.Resampling.LANCZOS)


def _result(reading: Reading, unedited: Reading) -> str:
    if set(reading.messages) & set(unedited.messages):
        return READ
    return MARK_ONLY if reading.found else LOST
