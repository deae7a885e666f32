"""The one reader: cheap and likely cases first, then a wider search while anything is left unexplained."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..detect.attempts import Attempts
from ..detect.reader import BUILT_IN
from ..detect.regions import is_blank
from ..detect.scores import Scores
from ..detect.search import Cancel, Search
from ..detect.stages import FULL, SHARES, Depth, attempts_for, widen
from ..errors import DamagedRecordError, GrowError
from ..keys.key import Key
from ..record.naming import lookalikes
from ..signal.alpha import PAGES, checked_alpha, flattened
from ..signal.frame import check_picture
from ..vae import Vae
from .advice import advise
from .matches import Copy, matches_of
from .result import Reading, Resemblance

# A survey accepts this many times the chance of a false match, so that it finds what a crop would barely
# show. A false one costs a needless erasure, and is never reported.
_LENIENCY = 1000


@torch.no_grad()
def read_picture(
    pixels: Tensor,
    key: Key | Sequence[Key],
    vae: Vae | None = None,
    blind: bool = False,
    device: torch.device | None = None,
    readers: Sequence[Path] = BUILT_IN,
    cancel: Cancel = lambda: None,
    other_keys: Sequence[Key] = (),
    works: bool = True,
    alpha: Tensor | None = None,
    sha256: str | None = None,
    depth: Depth = FULL,
) -> Reading:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` (H, W). `sha256` is their file's.

    `blind` ignores the ledgers. `cancel` is called between steps, and stops the read by raising. The marks of
    `other_keys` are reported apart, and change nothing else. Without `works`, the record is not consulted.
    """
    check_picture(pixels)
    alpha, readings = checked_alpha(alpha, pixels), []
    # What is hidden can drown the mark in what shows, and a picture can lie in its alpha alone.
    pages = [None] if alpha is None else [None, *PAGES.values()]
    share = (_LENIENCY if depth.survey else 1) / len(pages)
    for page in pages:
        shown = pixels if alpha is None or page is None else flattened(pixels, alpha, page)
        scores = Scores(shown, device or pixels.device)
        search = Search(scores, next(iter(readers), None), cancel, photos=not depth.survey)
        copy = Copy(scores.frame, pixels, alpha, sha256) if works else None
        asked = attempts_for(search, key, blind, readers, share)
        widen(search, asked, [], depth.stages, depth.survey)
        others = attempts_for(search, other_keys, blind, readers, share) if other_keys else []
        widen(search, others, asked, depth.stages, depth.survey)
        alike = _likeness(asked + others, copy) if copy and not (blind or depth.survey) else ()
        for attempts in asked:
            if vae is not None and not any(each.certain for each in asked):
                attempts.through(SHARES[Attempts.through], vae)
        readings.append(_conclude(search, asked, others, blind, copy, alike))
        if readings[-1].found:
            break
    return max(readings, key=lambda each: (each.found, bool(each.other_matches), bool(each.resembles)))


def read_any(pixels: Tensor, key: Key | Sequence[Key], *arguments: Any, **options: Any) -> Reading:
    """As `read_picture`, but a picture that it refuses is "not found", with the reason as its advice."""
    if reason := unreadable(pixels):
        return Reading(p_value=1.0, matches=(), advice=reason)
    return read_picture(pixels, key, *arguments, **options)


def unreadable(pixels: Tensor) -> str | None:
    """Why the reader would refuse this picture, if it would."""
    try:
        check_picture(pixels)
    except GrowError as error:
        return str(error)
    if pixels.is_floating_point() and not (pixels.amin().isfinite() and pixels.amax().isfinite()):
        return "The picture has NaN or infinite pixels. A VAE in half precision can cause this."
    return None


@torch.no_grad()
def read_through_vae(
    pixels: Tensor, key: Key, vae: Vae, blind: bool = False, device: torch.device | None = None
) -> Reading:
    """As `read_picture`, but trusting only the VAE's latent."""
    search = Search(Scores(pixels, device or pixels.device), BUILT_IN[0], lambda: None)
    asked = attempts_for(search, key, blind, ())
    asked[0].through(SHARES[Attempts.through], vae)
    return _conclude(search, asked, [], blind, Copy(search.scores.frame, pixels))


def _likeness(keys: list[Attempts], copy: Copy) -> tuple[Resemblance, ...] | None:
    """If no word has read: the recorded pictures that the copy looks like, whose marks are then tested.

    None if there are none and a record is damaged.
    """
    alike, damaged = [], False
    for attempts in keys if not any(each.certain for each in keys) else ():
        try:
            found = lookalikes(copy.frame, attempts.key.record, copy.sha256)
        except DamagedRecordError:
            damaged = True
            continue
        places = [(each.region.geometry, each.word) for each in found if each.word is not None]
        attempts.likeness(SHARES[Attempts.likeness], places)
        alike += [Resemblance(attempts.key.name, each.work) for each in found]
    return None if damaged and not alike else tuple(alike)


def _conclude(
    search: Search,
    asked: list[Attempts],
    others: list[Attempts],
    blind: bool,
    copy: Copy | None,
    alike: tuple[Resemblance, ...] | None = (),
) -> Reading:
    matches, other_matches = (matches_of(keys, search.scores.size, blind, copy) for keys in (asked, others))
    reading = Reading(
        p_value=min(attempts.p_value for attempts in asked),
        matches=matches,
        keys=tuple(attempts.key.name for attempts in asked),
        other_matches=other_matches,
        resembles=alike if alike and not matches else (),
        record_damaged=alike is None or any(match.record_damaged for match in matches),
    )
    tried = [attempts.key.name for attempts in asked + others]
    return replace(reading, advice=advise(reading, search.scores.size, is_blank(search.coarsest), tried))
