"""From what the search found to matches: each one's text, its recorded picture, and whose message it is."""

from dataclasses import dataclass, replace

from torch import Tensor

from ..detect.attempts import Attempts, Find
from ..detect.description import corners_in, describe, to_marked
from ..errors import DamagedRecordError
from ..format.constants import CODED_BITS
from ..format.payload import from_word
from ..keys.key import Key
from ..record.naming import identify
from ..record.work import Naming, Work
from ..signal.frame import Frame
from ..signal.geometry import Array, Box
from .result import AUTHOR, RECIPIENT, Match, Rows


@dataclass(frozen=True)
class Copy:
    """What is looked up in the record."""

    frame: Frame  # as it was read
    pixels: Tensor
    alpha: Tensor | None = None
    sha256: str | None = None  # of its file


def matches_of(
    keys: list[Attempts], size: tuple[int, int], blind: bool, copy: Copy | None
) -> tuple[Match, ...]:
    """Best first."""
    frame = Box(0, 0, *size)
    matches = [
        match for each in keys for find in each.finds for match in _named(find, each.key, frame, blind, copy)
    ]
    matches = [replace(match, role=AUTHOR) if _is_author(match, matches) else match for match in matches]
    return tuple(sorted(matches, key=lambda match: (match.message is None, -match.correlation)))


def match_of(find: Find, key: Key, frame: Box, blind: bool, naming: Naming | None = None) -> Match:
    verdict, naming = find.verdict, naming or Naming()
    payload = None if verdict.word is None else from_word(key, verdict.word)
    entry = None if verdict.word is None or blind else key.ledger.find(verdict.word)
    return Match(
        message=entry.text if entry else payload.text if payload else None,
        fingerprint=payload.digest if payload else None,
        first_marked=entry.first_marked if entry else None,
        p_value=verdict.p_value,
        geometry=describe(find.region, verdict.octave, frame, _share_shown(naming.work)),
        reader=find.reader,
        correlation=round(verdict.z_score / CODED_BITS**0.5, 3),
        key=key.name,
        region=_rows(corners_in(find.region, frame).round(1)),
        transform=_rows(to_marked(find.region, verdict.octave)),
        work=naming.work,
        candidates=naming.candidates,
        role=RECIPIENT if entry and entry.recipient else None,
        find=find,
    )


def _named(find: Find, key: Key, frame: Box, blind: bool, copy: Copy | None) -> list[Match]:
    """One for each recorded picture that the mark lies on."""
    if copy is None:
        return [match_of(find, key, frame, blind)]
    try:
        parts = identify(
            copy.frame, find.region, find.verdict, key.record, copy.sha256, copy.pixels, copy.alpha
        )
    except DamagedRecordError:
        return [replace(match_of(find, key, frame, blind), record_damaged=True)]
    return [match_of(replace(find, region=region), key, frame, blind, naming) for region, naming in parts]


def _is_author(match: Match, matches: list[Match]) -> bool:
    """Whether a recipient's name lies over it. Only a grown mark is left beneath one."""
    if match.role or match.message is None or (match.work and not match.work.grown):
        return False
    centre = match.find.region.corners.mean(0)
    return any(other.role == RECIPIENT and other.find.region.holds(centre) for other in matches)


def _share_shown(work: Work | None) -> float | None:
    return None if work is None else Box(*work.part).area / (work.width * work.height)


def _rows(matrix: Array) -> Rows:
    return tuple(map(tuple, matrix.tolist()))
