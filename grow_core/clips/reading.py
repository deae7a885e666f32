"""Reads a clip: its marks, when each shows, and which recorded clip each stretch is of."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ..detect.search import Cancel
from ..errors import DamagedRecordError
from ..keys.key import Key
from ..reading.advice import advise
from ..reading.matches import match_of
from ..reading.result import Resemblance
from ..record.naming import lookalikes
from ..record.work import Naming
from ..signal.clip import Clip
from ..signal.frame import frame_of
from ..signal.geometry import Box
from .result import ClipMatch, ClipReading, Times
from .samples import spread
from .scan import Scan
from .stretches import Stretch, stretches_of
from .tracks import Run, Track

_GAP = 0.6  # seconds, under which two runs of one mark are one
_LOOKS = 4  # frames of a clip with no mark, for which a likeness is sought
_PASSED_OVER = "Not every frame was read. If your picture shows for a moment, save that frame and check it."


@torch.no_grad()
def read_clip(
    clip: Clip,
    key: Key | Sequence[Key],
    blind: bool = False,
    device: torch.device | None = None,
    cancel: Cancel = lambda: None,
    works: bool = True,
    other_keys: Sequence[Key] = (),
) -> ClipReading:
    """As `read_picture`. Each match also has the times at which its mark shows."""
    keys = [key] if isinstance(key, Key) else list(dict.fromkeys(key))
    scan_for = partial(Scan, clip, device=device or torch.device("cpu"), cancel=cancel, blind=blind)

    def matches_of(scan: Scan) -> tuple[ClipMatch, ...]:
        found = (_matches(clip, track, blind, works, cancel) for track in scan.tracks())
        return _joined([match for matches in found for match in matches])

    matches = matches_of(scan := scan_for(keys))
    reading = ClipReading(
        scan.p_value,
        matches,
        keys=tuple(each.name for each in keys),
        other_matches=matches_of(scan_for(other_keys)) if other_keys and not matches else (),
        record_damaged=any(match.record_damaged for match in matches),
        duration=round(clip.duration, 3),
    )
    if works and not (matches or reading.other_matches):
        try:
            reading = replace(reading, resembles=_resembles(clip, keys))
        except DamagedRecordError:
            reading = replace(reading, record_damaged=True)
    tried = [each.name for each in (*keys, *other_keys)]
    advice = advise(reading, clip.size[::-1], False, tried, "clip")
    if not (matches or reading.other_matches) and len(clip) > 1:
        advice = f"{advice} {_PASSED_OVER}"
    return replace(reading, advice=advice)


def _matches(clip: Clip, track: Track, blind: bool, works: bool, cancel: Cancel) -> list[ClipMatch]:
    def match(stretch: Stretch, damaged: bool = False) -> ClipMatch:
        find = replace(track.find, verdict=replace(track.find.verdict, z_score=track.z_score))
        still = match_of(find, track.key, Box(0, 0, *clip.size[::-1]), blind, stretch.naming)
        times, time = times_of(clip, stretch.runs), round(float(clip.times[stretch.frame]), 3)
        fields = vars(replace(still, record_damaged=damaged))
        return ClipMatch(**fields, times=times, frame=stretch.frame, time=time)

    unnamed = Stretch(Naming(), track.runs[0][0], track.runs)
    try:
        known = works and track.find.verdict.word is not None and track.key.record.count()
        return [match(each) for each in (stretches_of(clip, track, cancel) if known else [unnamed])]
    except DamagedRecordError:
        return [match(unnamed, damaged=True)]


def _resembles(clip: Clip, keys: list[Key]) -> tuple[Resemblance, ...]:
    found: dict[str, Resemblance] = {}
    for second in spread(clip.seconds(), _LOOKS):
        frame = frame_of(clip.picture(second[-1]), torch.device("cpu"))
        for key in keys:
            for each in lookalikes(frame, key.record):
                found.setdefault(each.work.clip or each.work.id, Resemblance(key.name, each.work))
    return tuple(found.values())


def times_of(clip: Clip, runs: list[Run]) -> Times:
    return _merged([(float(clip.times[first]), float(clip.times[last + 1])) for first, last in runs])


def _merged(times: Sequence[tuple[float, float]]) -> Times:
    merged: list[tuple[float, float]] = []
    for start, stop in sorted(times):
        if merged and start - merged[-1][1] < _GAP:
            start, stop = merged[-1][0], max(merged.pop()[1], stop)
        merged.append((round(start, 3), round(stop, 3)))
    return tuple(merged)


def _joined(matches: list[ClipMatch]) -> tuple[ClipMatch, ...]:
    """One for each message on each recorded work, best first. A repost may move or zoom as it plays."""
    joined: dict[object, ClipMatch] = {}
    for match in sorted(
        matches, key=lambda match: (match.message is None, -match.correlation, not match.work)
    ):
        label = match.key, match.message, match.fingerprint, Naming(match.work, match.candidates).subjects
        best = joined.setdefault(label, match)
        joined[label] = replace(best, times=_merged([*best.times, *match.times]))
    return tuple(joined.values())
