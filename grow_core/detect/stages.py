"""The search's stages, their shares of the false-match bound, and how deep a read goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import GrowError
from ..keys.key import Key
from .attempts import Attempts
from .regions import room_for_more
from .search import Search

type Stage = Callable[[Attempts, float], None]

# They sum to 1. Most copies are upright, and pay little for the wider search.
SHARES: dict[Callable[..., None], float] = {
    Attempts.upright: 0.30,
    Attempts.reshaped: 0.19,
    Attempts.cropped: 0.03,
    Attempts.pasted: 0.02,
    Attempts.locks: 0.19,
    Attempts.faint: 0.19,
    Attempts.unpiloted: 0.03,
    Attempts.likeness: 0.03,
    Attempts.through: 0.02,
}


@dataclass(frozen=True)
class Depth:
    stages: tuple[Stage, ...]
    # A survey is of a picture that is about to be marked or sent. It goes on after a mark has been read, to
    # find what that hides, and leaves out what only a worn copy needs.
    survey: bool = False


FULL = Depth(
    (
        *(Attempts.upright, Attempts.reshaped, Attempts.cropped),
        *(Attempts.locks, Attempts.pasted, Attempts.faint, Attempts.unpiloted),
    )
)
UPRIGHT = Depth((Attempts.upright,), survey=True)
WHOLE_FRAME = Depth((Attempts.reshaped,), survey=True)
EVERY_PART = Depth((Attempts.reshaped, Attempts.locks, Attempts.pasted), survey=True)


def attempts_for(
    search: Search, key: Key | Sequence[Key], blind: bool, readers: Sequence[Path], share: float = 1
) -> list[Attempts]:
    keys = [key] if isinstance(key, Key) else list(dict.fromkeys(key))
    if not keys:
        raise GrowError("Give at least one key to read with.")
    return [Attempts(search, each, blind, readers, share / len(keys)) for each in keys]


def widen(
    search: Search,
    keys: list[Attempts],
    done: list[Attempts],
    stages: Sequence[Stage],
    survey: bool = False,
) -> None:
    """Every key takes each stage in turn. Once a part of the frame reads, only other parts are searched."""
    for index, stage in enumerate(stages):
        regions = [find.region for attempts in keys + done for find in attempts.certain]
        unread = survey or not (index and regions)
        if unread or (stage is Attempts.locks and room_for_more(search.coarsest, regions)):
            for attempts in keys:
                stage(attempts, SHARES[stage])
