"""Gathers an evidence page: a copy beside the recorded picture, for a moderator to judge."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

import torch
from PIL import Image
from torch import Tensor

from ..api import read_file
from ..clips.reading import read_clip
from ..clips.result import ClipMatch, ClipReading, when
from ..disk import now
from ..errors import GrowError
from ..format.payload import to_word
from ..keys.key import Key
from ..media.clips import decode_clip, holds_clip
from ..media.decoding import decode_picture
from ..reading.pipeline import read_any, unreadable
from ..reading.result import AUTHOR, RECIPIENT, Match, Reading
from ..record.work import AMBIGUOUS, DAMAGED, UNCHECKED, UNRECORDED, Work
from ..signal.alpha import checked_alpha, flattened
from ..signal.clip import clock
from ..signal.geometry import Box
from ..signal.pixels import to_image
from .layout import JPEG, OTHER, WEBP, draw
from .report import Claim, Corners, Finding, Kind, Original, Report, Seal
from .stamps import new_salt, salted_message, statement_of
from .statement import Statement, digest

_LONGEST_SIDE = 1400  # pixels of the copy, as it is embedded
_KINDS: dict[str | None, Kind] = {  # by caution, the best proven first
    None: "work",
    AMBIGUOUS: "candidates",
    UNRECORDED: "unrecorded",
    UNCHECKED: "unchecked",
    DAMAGED: "damaged",
}


def evidence_page(
    pixels: Tensor,
    keys: Key | Sequence[Key],
    name: str | None = None,
    sha256: str | None = None,
    alpha: Tensor | None = None,
    reading: Reading | None = None,
    device: torch.device | None = None,
    claim: Claim | None = None,
) -> str:
    """HTML for a (3, H, W) copy. `name` and `sha256` are its file's. It is read unless `reading` is given."""
    reading = reading or read_any(pixels, keys, device=device, alpha=alpha, sha256=sha256)
    return Copy(name, sha256, reading, {0: _opaque(pixels, checked_alpha(alpha, pixels))}).page(keys, claim)


@dataclass(frozen=True)
class Copy:
    """A picture or clip that turned up, and what was read in it."""

    name: str | None
    sha256: str | None
    reading: Reading
    frames: dict[int, Tensor]  # those that were compared with the record, best first. A picture is frame 0

    def page(self, keys: Key | Sequence[Key], claim: Claim | None = None) -> str:
        if not (self.reading.found or self.reading.resembles):
            advice = self.reading.advice or ""
            raise GrowError(f"No mark was found, so there is no evidence to show. {advice}".strip())
        return _Page(self, [keys] if isinstance(keys, Key) else keys, claim or Claim()).html()


def examine(file: BinaryIO, path: Path, keys: Sequence[Key], **options: Any) -> Copy:
    """`path` only names the file, and `options` are the reader's."""
    if holds_clip(file, path):
        with decode_clip(file, path) as clip:
            timed = read_clip(clip, keys, **options)
            frames = {timed.frame: None} | {match.frame: None for match in timed.matches}
            return Copy(path.name, clip.sha256, timed, {index: clip.picture(index) for index in frames})
    picture = decode_picture(file, path, deep=False)
    unfit = unreadable(picture.pixels)
    reading = read_any(picture.pixels, keys) if unfit else read_file(picture, keys, **options)
    return Copy(path.name, picture.sha256, reading, {0: _opaque(picture.pixels, picture.opacity)})


class _Page:
    def __init__(self, copy: Copy, keys: Sequence[Key], claim: Claim) -> None:
        self.copy, self.keys = copy, {key.name: key for key in keys}
        name, original, found = map(self._clean, (claim.name, claim.original_link, claim.copy_link))
        self.claim = Claim(name, original, found, claim.show_message)
        self.files: dict[str, tuple[str, bytes]] = {}
        self.withheld = False

    def html(self) -> str:
        copy, reading = self.copy, self.copy.reading
        findings = self._marks(reading) or self._likenesses(reading)
        height, width = next(iter(copy.frames.values())).shape[1:]
        length = clock(reading.duration) if isinstance(reading, ClipReading) else None
        name = None if self.withheld else self._name(copy.name)
        return draw(
            Report(now(), self.claim, findings, name, [width, height], copy.sha256, length), self.files
        )

    def _marks(self, reading: Reading) -> list[Finding]:
        """The author's mark beneath a recipient's is told with it."""
        matches = sorted(reading.matches, key=lambda match: list(_KINDS).index(match.caution))
        named = any(match.work for match in matches if match.role == RECIPIENT)
        own = [match for match in matches if match.role != AUTHOR or (match.work and not named)]
        return [self._mark(match, reading.author if match.role == RECIPIENT else None) for match in own]

    def _mark(self, match: Match, author: str | None) -> Finding:
        key, works = self.keys[match.key], (match.work,) if match.work else match.candidates
        shown, timed = self._shows(key, match.message), match if isinstance(match, ClipMatch) else None
        return Finding(
            _KINDS[match.caution],
            key.fingerprint,
            self._copy(timed.frame if timed else 0),
            _corners(works[0].area if works else match.region),
            [self._original(key, work) for work in works],
            clock(timed.time) if timed else None,
            when(timed.times) if timed else None,
            match.message if shown else None,
            author if self._shows(key, author) else None,
            not shown,
            match.p_value,
            match.geometry,
        )

    def _likenesses(self, reading: Reading) -> list[Finding]:
        findings = []
        for name in dict.fromkeys(each.key for each in reading.resembles):
            key, works = self.keys[name], [each.work for each in reading.resembles if each.key == name]
            originals = [self._original(key, work) for work in works]
            findings.append(
                Finding("resembles", key.fingerprint, self._copy(0), _corners(works[0].area), originals)
            )
        return findings

    def _original(self, key: Key, work: Work) -> Original:
        """As it was first stamped, since the earliest date is the one that counts."""
        if (entry := key.record.get(work.id)) is None:
            raise GrowError("That picture has just left your record. Check the copy again.")
        if proofs := key.record.proofs(work.id):
            proof, stamp = proofs[0]
            statement, salt, thumbnail = Statement.parse(proof.statement), proof.salt, proof.thumbnail
            seal = Seal(
                proof.path.hex(" ", 32).split(), self._hold(OTHER, stamp.reply), stamp.time, stamp.signer
            )
        else:
            salt, thumbnail, seal = new_salt(), entry.thumbnail, None
            statement = statement_of(key, entry, salt)
        self._hold(WEBP, thumbnail)
        known, message = key.ledger.find(entry.word), salted_message(key, entry, salt)
        shown = self._shows(key, known.text if known else None)
        if shown and message:
            self._hold(OTHER, message)
        return Original(
            statement,
            seal,
            self._name(work.name) if shown else None,
            [work.width, work.height],
            _corners(Box(*work.part).corners.tolist()),
            None if work.moment is None else clock(work.moment),
            Box(*work.part).area / (work.width * work.height),
            work.similarity,
        )

    def _shows(self, key: Key, message: str | None) -> bool:
        """Whether a message goes on the page. If not, neither do files' names, which often hold it."""
        if not message:
            return True
        if (shown := self.claim.show_message) is None:
            known = key.ledger.find(to_word(key, message))
            shown = bool(known and known.own)
        self.withheld |= not shown
        return shown

    def _copy(self, frame: int) -> str:
        """A new JPEG, with none of the file's metadata."""
        image, file = to_image(self.copy.frames[frame]), io.BytesIO()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
        image.save(file, "JPEG", quality=88)
        return self._hold(JPEG, file.getvalue())

    def _hold(self, kind: str, data: bytes) -> str:
        self.files[hash := digest(data)] = kind, data
        return hash

    def _name(self, path: str | None) -> str | None:
        return path and self._clean(PureWindowsPath(path).name)  # which takes either kind of slash

    def _clean(self, text: str) -> str:
        for key in self.keys.values():
            text = key.without_secrets(text)
        return text.strip()


def _opaque(pixels: Tensor, alpha: Tensor | None) -> Tensor:
    return pixels if alpha is None else flattened(pixels, alpha)


def _corners(points: Iterable[Sequence[float]]) -> Corners:
    return [[round(x), round(y)] for x, y in points]
