"""Marking and reading. The nodes, the routes, the command line and Python all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .detect.stages import WHOLE_FRAME
from .embed.canvas import Canvas
from .embed.copies import shrunk
from .embed.mark import Mark
from .embed.picture import Marked, check_markable, write_mark
from .embed.verification import Verification, read_back
from .errors import GrowError
from .keys.key import Key
from .media.decoding import Picture
from .reading.pipeline import read_picture
from .reading.result import Reading
from .record.digest import pixels_sha256
from .record.entry import Recorded
from .record.recording import Origin, entry_for, free_shifts, keep
from .signal.alpha import checked_alpha
from .signal.geometry import Grid


def read_file(picture: Picture, key: Key | Sequence[Key], **options: Any) -> Reading:
    """As `read_picture`, with the file's transparency and its hash."""
    reading = read_picture(picture.pixels, key, alpha=picture.opacity, sha256=picture.sha256, **options)
    if not picture.animated:
        return reading
    pages = "The file has several pages, and only the first was read."
    return replace(reading, advice=f"{pages} {reading.advice or ''}".rstrip())


def carried_mark(
    pixels: Tensor, keys: Sequence[Key], alpha: Tensor | None = None, device: torch.device | None = None
) -> Mark | None:
    """The one message of the user's own that the picture has. A recipient's name is never passed on."""
    if not keys:
        return None
    small, by_name = shrunk(pixels, checked_alpha(alpha, pixels)), {key.name: key for key in keys}
    marks = set()
    for match in read_picture(small, keys, device=device, works=False, depth=WHOLE_FRAME).matches:
        key, verdict = by_name[match.key], match.find.verdict
        if (entry := key.ledger.find(verdict.word)) and entry.own and not entry.recipient:
            marks.add(Mark(key, entry.text, verdict.likeliest))
    return marks.pop() if len(marks) == 1 else None


def mark_picture(
    pixels: Tensor,
    mark: Mark,
    strength: float = 1.0,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
    out: Tensor | None = None,
    check: Callable[[Tensor], Verification] | None = None,
) -> Marked:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1.

    The result goes to `out` if that is given: bytes or float32 of the same shape, sharing no memory with
    `pixels`. It has been read back, by `check` if it is to be encoded first. Nothing is recorded.
    """
    check_markable(pixels, strength)
    device, alpha = device or pixels.device, checked_alpha(alpha, pixels)
    check = check or partial(read_back, key=mark.key, word=mark.word, alpha=alpha, device=device)
    base = pixels_sha256(pixels.cpu(), alpha)
    allowed = free_shifts(pixels, mark, base, alpha)
    marked = write_mark(Canvas(pixels, alpha, out), mark, strength, device, allowed, check)
    return replace(marked, base_sha256=base)


def mark_and_record(
    pixels: Tensor,
    mark: Mark,
    strength: float = 1.0,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
    origin: Origin | None = None,
    out: Tensor | None = None,
) -> Marked:
    """For a picture that another program will save."""
    marked = mark_picture(pixels, mark, strength, device, alpha, out)
    origin = replace(origin or Origin(), grown=marked.grown, base_sha256=marked.base_sha256)
    record_picture(marked.pixels, mark, origin, alpha, marked.grid)
    return marked


def record_picture(
    pixels: Tensor,
    mark: Mark,
    origin: Origin | None = None,
    alpha: Tensor | None = None,
    grid: Grid | None = None,
) -> Recorded:
    """`pixels` is (3, H, W) as it was marked. Without the `grid` of its verification, it is read again."""
    if (grid := grid or read_back(pixels, mark.key, mark.word, alpha).grid) is None:
        raise GrowError(
            "The picture was not recorded: it does not hold this mark, at the size it was marked."
        )
    return keep(entry_for(pixels, mark, alpha, grid), mark, origin or Origin())
