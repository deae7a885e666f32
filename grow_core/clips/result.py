"""The result of reading a clip."""

from dataclasses import dataclass

from ..reading.result import Match, Reading
from ..signal.clip import clock

type Times = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class ClipMatch(Match):
    times: Times = ()  # seconds from which, and until which, the mark shows
    frame: int = 0  # the one that was compared with the record, counted from 0,
    time: float = 0.0  # and when it starts


@dataclass(frozen=True)
class ClipReading(Reading):
    matches: tuple[ClipMatch, ...]  # best first
    duration: float = 0.0  # seconds

    @property
    def frame(self) -> int:
        """The one to show beside the result."""
        return self.matches[0].frame if self.matches else 0


def when(times: Times) -> str:
    """Such as "0:00.0 to 0:04.5 and 1:10.0 to 1:12.0"."""
    *others, last = (f"{clock(start)} to {clock(stop)}" for start, stop in times)
    return f"{', '.join(others)} and {last}" if others else last
