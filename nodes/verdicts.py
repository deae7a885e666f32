"""What a node that reads sends to the editor."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from ..grow_core import ClipMatch, Match, Reading
from ..grow_core.clips.result import when
from .notices import numbered
from .thumbnails import CARD, ui_thumbnail


def readings_ui(readings: list[Reading], pictures: Iterable[tuple[Tensor, Tensor | None]]) -> dict[str, Any]:
    """App mode shows `text` alone."""
    return {
        "grow_readings": [reading.report() for reading in readings],
        "grow_pictures": [ui_thumbnail(pixels, alpha, CARD) for pixels, alpha in pictures],
        "text": ["\n".join(numbered(_in_words(each), n, len(readings)) for n, each in enumerate(readings))],
    }


def _in_words(reading: Reading) -> str:
    found = [_match_in_words(match) for match in reading.matches] or ["Not found."]
    if reading.resembles:
        found.append(f"It looks like {' or '.join(each.work.title for each in reading.resembles)}.")
    return " ".join(filter(None, [*found, reading.caution, reading.advice]))


def _match_in_words(match: Match) -> str:
    work = f" It runs from {when(match.times)}." if isinstance(match, ClipMatch) else ""
    if match.work:
        work += f" It shows your {'clip' if match.work.clip else 'picture'}: {match.work.title}."
    elif match.candidates:
        work += f" It shows {' or '.join(each.title for each in match.candidates)}."
    if match.message is None:
        return f"Marked, but the message is unreadable.{work}"
    found = f"The {match.role}'s mark" if match.role else "Mark found"
    return f"{found}: “{match.message}”.{work}" if match.message else f"{found}.{work}"
