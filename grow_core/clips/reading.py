"""Reads a clip: its marks, when each shows, and which recorded clip each is on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import torch

from ..detect.search import Cancel
from ..keys.key import Key
from ..reading.advice import advise
from ..reading.pipeline import match_of
from ..record.naming import name_work
from ..record.work import Work
from ..signal.clip import Clip
from ..signal.frame import frame_of
from ..signal.geometry import Box
from .result import ClipMatch, ClipReading, Times
from .scan import Scan
from .tracks import Run, Track

_GAP = 0.6  # seconds, under which two runs of one mark are one
_COMPARED = 64  # frames of a mark that are looked up in the record: enough to pass one that was kept


@torch.no_grad()
def read_clip(
    clip: Clip,
    key: Key | Sequence[Key],
    blind: bool = False,
    device: torch.device | None = None,
    cancel: Cancel = lambda: None,
    works: bool = True,
) -> ClipReading:
    """As `read_picture`. Each match also has the times at which its mark shows."""
    keys, device = [key] if isinstance(key, Key) else list(key), device or torch.device("cpu")
    scan = Scan(clip, keys, device, cancel, blind)
    tracks = scan.tracks()
    matches = _joined([_match(clip, track, blind, works, cancel) for track in tracks])
    names = [each.name for each in dict.fromkeys(keys)]
    reading = ClipReading(scan.p_value, matches, keys=tuple(names), duration=round(clip.duration, 3))
    return replace(reading, advice=advise(reading, clip.size[::-1], False, names, "clip"))


def _match(clip: Clip, track: Track, blind: bool, works: bool, cancel: Cancel) -> ClipMatch:
    find = replace(track.find, verdict=replace(track.find.verdict, z_score=track.z_score))
    match = match_of(find, track.key, Box(0, 0, *clip.size[::-1]), blind, None)
    frame, work = _work(clip, track, cancel) if works else (track.runs[0][0], None)
    times, time = times_of(clip, track.runs), round(float(clip.times[frame]), 3)
    return ClipMatch(**vars(replace(match, work=work)), times=times, frame=frame, time=time)


def _work(clip: Clip, track: Track, cancel: Cancel) -> tuple[int, Work | None]:
    """The record keeps one frame a second, so the copy's frames are tried in turn."""
    find, record = track.find, track.key.record
    known = find.verdict.word is not None and record.count()
    for index in islice(_frames_of(track.runs), _COMPARED if known else 0):
        cancel()
        frame = frame_of(clip.picture(index), torch.device("cpu"))
        if work := name_work(frame, find.region, find.verdict, record):
            return index, work
    return track.runs[0][0], None


def _frames_of(runs: list[Run]) -> Iterator[int]:
    """The longest run first."""
    for first, last in sorted(set(runs), key=lambda run: run[0] - run[1]):
        yield from range(first, last + 1)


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
    for match in sorted(matches, key=lambda match: (match.message is None, -match.correlation)):
        label = match.key, match.message, match.fingerprint, match.work and (match.work.clip or match.work.id)
        best = joined.setdefault(label, match)
        joined[label] = replace(best, times=_merged([*best.times, *match.times]))
    return tuple(joined.values())
