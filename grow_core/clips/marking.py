"""What marking any clip takes: checks before, a change to each frame, and verification after."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.search import Cancel
from ..embed.copies import FAINTEST
from ..embed.mark import Mark, keys_beside
from ..embed.picture import check_markable
from ..embed.verification import DEPENDABLE, READABLE
from ..errors import GrowError, TooPlainError
from ..keys.key import Key
from ..record.digest import clip_sha256
from ..record.recording import free_shifts
from ..signal.clip import Clip, on_black
from ..signal.pixels import levels_of, store
from ..signal.whitening import luma
from .reading import times_of
from .result import Times, when
from .scan import Scan
from .tracks import Track
from .writer import ClipWriter

type Progress = Callable[[], object]  # called after each frame

_UNREAD = 1.0  # seconds in all without a readable mark, from which the user is told


@dataclass(frozen=True)
class Verified:
    times: Times  # when the mark reads
    margin: float  # times the least that reads
    notes: tuple[str, ...]


def check_clip(clip: Clip, strength: float, vae: object = None) -> None:
    """Refuses what can be refused at once, before anything is written to a ledger."""
    if vae is not None:
        raise GrowError("A clip cannot be checked through a VAE. Mark it without one.")
    try:
        check_markable(torch.zeros(1, dtype=torch.uint8).expand(3, *clip.size), strength)
    except GrowError as error:
        raise GrowError(str(error).replace("the picture", "the clip")) from None


class ClipMarker:
    """Give it the frames in order. Making one refuses a clip that holds another of the user's messages."""

    def __init__(
        self,
        clip: Clip,
        mark: Mark,
        strength: float,
        device: torch.device,
        cancel: Cancel,
        progress: Progress,
    ) -> None:
        check_clip(clip, strength)
        self._mark, self._strength, self._device, self._cancel = mark, strength, device, cancel
        self._progress, self._error, self._frames = progress, 0.0, 0
        self._refuse_others(clip, tracks := self._tracks(clip, keys_beside(mark.key)))
        typical = clip.picture(index := _typical(clip))
        self.base = clip_sha256(clip)
        allowed = None if tracks else free_shifts(typical, mark, self.base).to(device)  # a mark keeps its own
        self.writer = ClipWriter(clip.luma(index).to(device), mark, strength, allowed)

    @property
    def psnr(self) -> float:
        """Of the change, before it is rounded and encoded."""
        return 10 * math.log10(255**2 * self._frames / self._error) if self._error else math.inf

    def change(self, plane: Tensor, time: float) -> Tensor:
        """The levels to add to a frame's (H, W) luma."""
        self._cancel()
        change = self.writer.change(plane.to(self._device), time)
        self._error += float(change[::4].square().mean())
        self._frames += 1
        self._progress()
        return change.to(plane.device)

    def paint(self, frame: Tensor, time: float, out: Tensor | None = None) -> Tensor:
        """A (3 or 4, H, W) frame with its change, in whole levels so that saving may round or truncate."""
        out, levels = torch.empty_like(frame) if out is None else out, levels_of(frame)
        plane = luma(levels if len(frame) == 3 else on_black(levels).float())
        change = self.change(plane, time).round()
        levels[:3] += change if len(frame) == 3 else change * (levels[3] > 255 * FAINTEST)
        store(levels.clamp_(0, 255), out)
        return out

    def verify(self, marked: Clip, advice: str = "") -> Verified:
        """The real reader must find this message in what the user gets, and no other."""
        tracks = self._tracks(marked, [self._mark.key])
        self._refuse_others(marked, [track for track in tracks if track.find.verdict.word is not None])
        ours = [track for track in tracks if track.find.verdict.word == self._mark.word]
        z_score = max((track.z_score for track in ours), default=0.0)
        if z_score < DEPENDABLE:
            raise self._failure(advice)
        times = times_of(marked, [run for track in ours for run in track.runs])
        partial = marked.duration - sum(stop - start for start, stop in times) >= _UNREAD
        note = f"The mark reads from {when(times)}. The rest is too dark, plain or busy to hold one."
        return Verified(times, z_score / READABLE, (note,) * partial)

    def _tracks(self, clip: Clip, keys: list[Key]) -> list[Track]:
        return Scan(clip, keys, self._device, self._cancel, quick=True).tracks()

    def _refuse_others(self, clip: Clip, tracks: list[Track]) -> None:
        for track in (each for each in tracks if each.find.verdict.word != self._mark.word):
            entry = track.key.ledger.find(track.find.verdict.word)
            named = f", “{entry.text}”," if entry else ""
            times = when(times_of(clip, track.runs))
            raise GrowError(
                f"The clip carries another message of the key '{track.key.name}'{named} from {times}. "
                "It could then read as either, so it was not marked. Mark the unmarked original instead."
            )

    def _failure(self, advice: str) -> GrowError:
        if self._strength < 1:
            return GrowError(f"Strength {self._strength:g} is too faint for this clip to be read. Raise it.")
        return TooPlainError(
            "This clip has too little room to hide a mark that would read, so it was not marked. "
            + (
                advice
                or "Mostly pure white or black, or small and very busy, are the usual causes. "
                "Mark a larger version, or raise the strength."
            )
        )


def _typical(clip: Clip) -> int:
    """An early frame that is not blank, as one before a fade is."""
    return next((each[0] for each in clip.seconds() if clip.luma(each[0])[::8, ::8].std() > 4), 0)
