"""Reads a picture: cheap and likely cases first, then a wider search while anything is left unexplained."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..detect.attempts import Attempts, Find
from ..detect.description import corners_in, describe, to_marked
from ..detect.reader import BUILT_IN
from ..detect.regions import is_blank
from ..detect.scores import Scores
from ..detect.search import Cancel, Search
from ..detect.stages import FULL, SHARES, Depth, Stage, attempts_for, widen  # noqa: F401
from ..format.constants import CODED_BITS
from ..format.payload import from_word
from ..keys.key import Key
from ..record.naming import name_work
from ..signal.frame import Frame
from ..signal.geometry import Array, Box
from ..vae import Vae
from .advice import advise
from .result import Match, Reading, Rows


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
) -> Reading:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1. `blind` ignores the ledgers.

    `cancel` is called between steps, and stops the read by raising. The marks of `other_keys` are reported
    apart, and change nothing else in the result. Without `works`, no match is looked up in the record.
    """
    search = Search(Scores(pixels, device or pixels.device), next(iter(readers), None), cancel)
    asked = attempts_for(search, key, blind, readers)
    widen(search, asked, [], FULL.stages)
    for attempts in asked:
        if vae is not None and not any(each.certain for each in asked):
            attempts.through(SHARES[Attempts.through], vae)
    others = attempts_for(search, other_keys, blind, readers) if other_keys else []
    widen(search, others, asked, FULL.stages)
    return _conclude(search, asked, others, blind, works)


@torch.no_grad()
def read_through_vae(
    pixels: Tensor, key: Key, vae: Vae, blind: bool = False, device: torch.device | None = None
) -> Reading:
    """As `read_picture`, but trusting only the VAE's latent."""
    search = Search(Scores(pixels, device or pixels.device), BUILT_IN[0], lambda: None)
    asked = attempts_for(search, key, blind, ())
    asked[0].through(SHARES[Attempts.through], vae)
    return _conclude(search, asked, [], blind, True)


def _conclude(
    search: Search, asked: list[Attempts], others: list[Attempts], blind: bool, works: bool
) -> Reading:
    frame = Box(0, 0, *search.scores.size)
    shown = search.scores.frame if works else None
    reading = Reading(
        p_value=min(attempts.p_value for attempts in asked),
        matches=_matches(asked, frame, blind, shown),
        keys=tuple(attempts.key.name for attempts in asked),
        other_matches=_matches(others, frame, blind, shown),
    )
    tried = [attempts.key.name for attempts in asked + others]
    return replace(reading, advice=advise(reading, search.scores.size, is_blank(search.coarsest), tried))


def _matches(keys: list[Attempts], frame: Box, blind: bool, shown: Frame | None) -> tuple[Match, ...]:
    matches = [
        match_of(find, attempts.key, frame, blind, shown) for attempts in keys for find in attempts.finds
    ]
    return tuple(sorted(matches, key=lambda match: (match.message is None, -match.correlation)))


def match_of(find: Find, key: Key, frame: Box, blind: bool, shown: Frame | None) -> Match:
    verdict = find.verdict
    payload = None if verdict.word is None else from_word(key, verdict.word)
    entry = None if verdict.word is None or blind else key.ledger.find(verdict.word)
    return Match(
        message=entry.text if entry else payload.text if payload else None,
        fingerprint=payload.digest if payload else None,
        first_marked=entry.first_marked if entry else None,
        p_value=verdict.p_value,
        geometry=describe(find.region, verdict.octave, frame),
        reader=find.reader,
        correlation=round(verdict.z_score / CODED_BITS**0.5, 3),
        key=key.name,
        region=_rows(corners_in(find.region, frame).round(1)),
        transform=_rows(to_marked(find.region, verdict.octave)),
        work=None if shown is None else name_work(shown, find.region, verdict, key.record),
        find=find,
    )


def _rows(matrix: Array) -> Rows:
    return tuple(map(tuple, matrix.tolist()))
