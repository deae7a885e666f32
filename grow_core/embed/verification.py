"""What "marked" means: the real reader finds this message, and no other, in what people will see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..detect.stages import EVERY_PART, UPRIGHT
from ..format.constants import CELL
from ..format.payload import to_word
from ..keys.key import Key
from ..reading.pipeline import read_picture
from ..reading.result import AUTHOR, RECIPIENT, Match, Reading
from ..signal.alpha import PAGES, checked_alpha
from ..signal.geometry import Grid
from .copies import recompressed, shrunk, views_of
from .mark import Mark

READABLE = 7.0  # the z-score from which a known message reads
DEPENDABLE = 9.0  # the least at which a picture is called marked

ABSENT = "The mark was not found in the picture."
FAINT = "The mark is too faint to rely on: it would not last through being posted."


@dataclass(frozen=True)
class Verification:
    reading: Reading  # of the pixels as they are
    margin: float = 0.0  # times the least that reads, in the worst of the copies that were read
    problem: str | None = None  # why the picture cannot be called marked, for the user
    grid: Grid | None = None  # if the picture has not been resized since it was marked

    @property
    def marked(self) -> bool:
        return self.problem is None


def verify(
    pixels: Tensor, mark: Mark, alpha: Tensor | None = None, device: torch.device | None = None
) -> Verification:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1."""
    result = read_back(pixels, mark.key, mark.word, alpha, device)
    return _alone(result, pixels, mark, alpha, device, either=False)


def require(
    pixels: Tensor, key: Key, message: str, alpha: Tensor | None = None, device: torch.device | None = None
) -> Verification:
    """As `verify`, of a picture that is on record. A recipient's copy passes for its author's message too,
    and any message passes for an empty one."""
    mark = Mark(key, message, to_word(key, message))
    result = read_back(pixels, key, mark.word if message else None, alpha, device, works=True)
    return _alone(result, pixels, mark, alpha, device, either=True) if message else result


def read_back(
    pixels: Tensor,
    key: Key,
    word: int | None,
    alpha: Tensor | None = None,
    device: torch.device | None = None,
    works: bool = False,
) -> Verification:
    """Reads this word, or any, from the picture as it is, and from a JPEG of it on each page."""
    alpha = checked_alpha(alpha, pixels)
    reading = read_picture(pixels, key, device=device, works=works, alpha=alpha)
    if (match := _match(reading, word)) is None:
        return Verification(reading, problem=FAINT if reading.found else ABSENT)
    verdict = match.find.verdict
    z_score = verdict.z_score if alpha is None else math.inf  # what is hidden only has to leave it readable
    grid = match.find.region.grid(verdict.octave, CELL << verdict.octave)
    for name, page in PAGES.items() if alpha is not None else [("", 0.0)]:
        copy = recompressed(shrunk(pixels, alpha, page))
        match = _match(read_picture(copy, key, device=device, works=False), word)
        z_score = min(z_score, match.find.verdict.z_score if match else 0)
        if z_score < DEPENDABLE:
            return Verification(reading, z_score / READABLE, _hidden(name) if name else FAINT, grid)
    return Verification(reading, z_score / READABLE, None, grid)


def survey(view: Tensor, keys: Sequence[Key], mark: Mark, works: bool = False) -> tuple[Match, ...]:
    """Every mark in it. The dear searches are for users with another message, which could be left."""
    others = any((key.ledger.words() != mark.word).any() for key in keys)
    return read_picture(view, keys, works=works, depth=EVERY_PART if others else UPRIGHT).matches


def another(match: Match) -> str:
    named = "" if match.message is None else f", “{match.message}”" if match.message else ", the empty one"
    return f"The picture carries another message of the key '{match.key}'{named}."


def _alone(
    result: Verification,
    pixels: Tensor,
    mark: Mark,
    alpha: Tensor | None,
    device: torch.device | None,
    either: bool,
) -> Verification:
    """A recipient's name may have the author's beneath it. With `either`, the reverse passes too."""
    surveys = (survey(view.to(device), [mark.key], mark) for view in views_of(pixels, alpha))
    for matches in (result.reading.matches, *surveys):
        roles = {match.role for match in matches if match.find.verdict.word == mark.word}
        companion = AUTHOR if RECIPIENT in roles else RECIPIENT if either and AUTHOR in roles else "none"
        for match in matches:
            if match.find.verdict.word not in (None, mark.word) and match.role != companion:
                return replace(result, problem=another(match))
    return result


def _match(reading: Reading, word: int | None) -> Match | None:
    certain = (match for match in reading.matches if match.find.verdict.word is not None)
    return next((match for match in certain if word in (None, match.find.verdict.word)), None)


def _hidden(page: str) -> str:
    return f"Too much of this picture is transparent: on a {page} page its mark would not read reliably."
