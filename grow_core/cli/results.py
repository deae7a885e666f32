"""Prints what `read` finds, as text or JSON, and keeps the count."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ..clips.result import ClipMatch, ClipReading, when
from ..delivery.inputs import Failure
from ..errors import GrowError
from ..reading.result import AUTHOR, UNREADABLE, Match, Reading
from ..record.work import WHY, Work
from .console import ERROR, NO_MARK, OK, complain, counted, note, quoted, say


@dataclass(frozen=True)
class Checked:
    path: Path
    reading: Reading


@dataclass
class Results:
    as_json: bool
    marked: int = 0
    unmarked: int = 0
    failed: int = 0
    noun: str = "picture"
    advice: set[str] = field(default_factory=set)

    def add(self, outcome: Checked | Failure) -> None:
        if isinstance(outcome, Failure):
            self._add_failure(outcome)
            return
        reading = outcome.reading
        self.noun = "file" if isinstance(reading, ClipReading) else self.noun
        self.marked += reading.found
        self.unmarked += not reading.found
        if self.as_json:
            say(json.dumps({"path": str(outcome.path), **reading.report()}))
        else:
            say(f"{outcome.path}: {'; '.join(map(_describe, reading.matches)) or _unmarked(reading)}")
            causes = [WHY.get(match.caution or "") for match in reading.matches if match.role != AUTHOR]
            self.advice.update(filter(None, [reading.advice, *causes]))

    def conclude(self, skipped: list[Failure]) -> int:
        """Sum up, and give the exit code. As with grep, an error outranks a match."""
        total = self.marked + self.unmarked + self.failed
        others = f" Skipped {counted(len(skipped), 'other file')}." if skipped else ""
        for each in skipped:
            note(f"Skipped {each.path}. {each.reason}")
        if not total:
            raise GrowError(f"Found no pictures to read.{others}")
        for line in sorted(self.advice):
            note(line)
        if total > 1 or skipped:
            counts = f"{self.marked:,} marked, {self.unmarked:,} not found, {self.failed:,} failed"
            note(f"{counted(total, self.noun)}: {counts}.{others}")
        return ERROR if self.failed else OK if self.marked else NO_MARK

    def _add_failure(self, failure: Failure) -> None:
        self.failed += 1
        complain(failure.reason)
        if self.as_json:  # null, not false: the file may well hold a mark
            unknown = dict.fromkeys(("found", "message", "p_value"))
            say(json.dumps({"path": str(failure.path), **unknown, "error": failure.reason}))


def _describe(match: Match) -> str:
    verdict = UNREADABLE if match.message is None else f"marked {quoted(match.message)}"
    details = (
        match.role and f"the {match.role}",
        match.message is None and match.fingerprint and f"fingerprint {match.fingerprint}",
        isinstance(match, ClipMatch) and f"from {when(match.times)}",
        f"p = {match.p_value:.1e}",
        f"key {match.key}",
        match.geometry,
        match.first_marked and f"first marked {match.first_marked[:10]}",
    )
    shown = f"shows {_entry(match.work)}" if match.work else match.caution
    if match.candidates:
        shown = f"{shown}: {' or '.join(map(_entry, match.candidates))}"
    return f"{verdict} ({', '.join(detail for detail in details if detail)}): {shown}"


def _unmarked(reading: Reading) -> str:
    alike = " or ".join(_entry(each.work) for each in reading.resembles)
    return f"{reading.verdict}, but it looks like {alike}" if alike else reading.verdict


def _entry(work: Work) -> str:
    return f"{work.title}, recorded {work.recorded[:10]} as {work.clip or work.id}"
