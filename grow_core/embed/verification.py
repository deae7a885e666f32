"""What "marked" means: the real reader finds this message, and no other, in what people will see."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import torch
from torch import Tensor

from ..detect.locate import locate
from ..format.constants import CODED_BITS
from ..format.payload import from_word
from ..keys.key import Key
from ..reading.pipeline import read_picture
from ..reading.result import Reading
from ..signal.frame import MIN_SIDE
from ..signal.resample import blur
from .copies import PAGES, Crop, checked_alpha, recompressed, shrunk, views_of
from .mark import Mark

READABLE = 7.0  # the z-score from which a known message reads
DEPENDABLE = 9.0  # the least at which a picture is called marked
_CROP = 0.45  # of each side
_BLUR = 10.0  # pixels of spread. What is left of an erased mark shows most after a blur

ABSENT = "The mark was not found in the picture."
FAINT = "The mark is too faint to rely on: it would not last through being posted."


@dataclass(frozen=True)
class Verification:
    reading: Reading  # of the pixels as they are
    margin: float  # times the least that reads, in the worst of the copies that were read
    problem: str | None = None  # why the picture cannot be called marked, for the user

    @property
    def marked(self) -> bool:
        return self.problem is None


def verify(
    pixels: Tensor,
    mark: Mark,
    alpha: Tensor | None = None,
    device: torch.device | None = None,
    works: bool = True,
) -> Verification:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1.

    A picture that is not yet on record saves the search for its work with `works=False`.
    """
    alpha = checked_alpha(alpha, pixels)
    result = survival(pixels, mark, alpha, device, works)
    return _alone(result, views_of(pixels, alpha), mark, device)


def verify_any(
    pixels: Tensor, key: Key, alpha: Tensor | None = None, device: torch.device | None = None
) -> Verification:
    """As `verify`, where any of the key's messages will do."""
    found = locate(shrunk(pixels), key, device)
    if not found:
        return Verification(read_picture(pixels, key, device=device), 0.0, ABSENT)
    results = (survival(pixels, Mark(key, "", each.word), alpha, device, works=True) for each in found)
    return max(results, key=lambda result: result.margin)


def alone_in_crops(
    result: Verification,
    pixels: Tensor,
    mark: Mark,
    alpha: Tensor | None,
    crops: list[Crop],
    device: torch.device,
) -> Verification:
    """As `verify` after `survival`, and reads these crops of `shrunk`, nine more, and a blurred copy."""
    views = list(views_of(pixels, alpha))
    for rows, columns in [*crops, *product(_thirds(views[0].shape[1]), _thirds(views[0].shape[2]))]:
        others = set(
            read_picture(views[-1][:, rows, columns], mark.key, device=device, works=False).messages
        ) - {mark.message}
        if others:
            return replace(result, problem=_another(min(others)))
    return _alone(result, [*views, blur(views[-1], _BLUR)], mark, device)


def _thirds(size: int) -> list[slice]:
    length = max(MIN_SIDE, round(_CROP * size))
    return [slice(start, start + length) for start in (0, (size - length) // 2, size - length)]


def survival(
    pixels: Tensor,
    mark: Mark,
    alpha: Tensor | None = None,
    device: torch.device | None = None,
    works: bool = False,
) -> Verification:
    """The half of `verify` that reads this message: as it is, and from a JPEG of it on each page."""
    reading = read_picture(pixels, mark.key, device=device, works=works)
    z_score = _z_score(reading, mark)
    if not z_score:
        return Verification(reading, 0.0, FAINT if reading.found else ABSENT)
    if (alpha := checked_alpha(alpha, pixels)) is None:
        copies = {FAINT: shrunk(pixels)}
    else:
        z_score = math.inf  # what is hidden only has to leave the mark readable
        copies = {_hidden(name): shrunk(pixels, alpha, page) for name, page in PAGES.items()}
    for problem, copy in copies.items():
        z_score = min(
            z_score, _z_score(read_picture(recompressed(copy), mark.key, device=device, works=False), mark)
        )
        if z_score < DEPENDABLE:
            return Verification(reading, z_score / READABLE, problem)
    return Verification(reading, z_score / READABLE)


def _hidden(page: str) -> str:
    return f"Too much of this picture is transparent: on a {page} page its mark would not read reliably."


def _z_score(reading: Reading, mark: Mark) -> float:
    """A long message is known by its digest, so that this needs no ledger."""
    payload = from_word(mark.key, mark.word)
    correlations = (
        match.correlation
        for match in reading.matches
        if payload
        and (match.fingerprint == payload.digest if payload.digest else match.message == payload.text)
    )
    return max(correlations, default=0.0) * math.sqrt(CODED_BITS)


def _alone(
    result: Verification, views: Iterable[Tensor], mark: Mark, device: torch.device | None
) -> Verification:
    words = (found.word for view in views for found in locate(view, mark.key, device))
    word = next((word for word in words if word != mark.word), None)
    if word is None:
        return result
    entry = mark.key.ledger.find(word)  # a word outside the ledger may be a guess, so it is not named
    return replace(result, problem=_another(None if entry is None else entry.text))


def _another(message: str | None) -> str:
    named = "" if message is None else f", “{message}”" if message else ", the empty one"
    return f"The picture carries another message of this key{named}."
