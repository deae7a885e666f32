"""Puts a picture on its key's record. Every way of marking comes through `keep` or `record_clip`."""

import hashlib
import io
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ..clips.result import Times
from ..disk import now
from ..embed.mark import Mark
from ..format.constants import TILE, octave_for
from ..signal.alpha import checked_alpha, flattened
from ..signal.clip import Clip
from ..signal.frame import Frame, frame_of
from ..signal.geometry import Array, Grid
from ..signal.pixels import to_image
from ..signal.resample import resample
from .database import Record
from .descriptor import GREY, prefix
from .digest import pixels_sha256
from .entry import MAX_NAME_BYTES, MAX_PROMPT_BYTES, MAX_THUMBNAIL_BYTES, Recorded, cut
from .key_frames import key_frames
from .shortlist import near, table_of

_APART = 6  # cells between the shifts of near-duplicates, while the tile has room
_SKETCH_SIDE = 32  # blocks, whose exact means tell a picture that was saved from one that was changed
_TOPPED_UP = 2  # levels by which topping up and saving can move one
_TITLE_WORDS, _TITLE_LENGTH = 8, 60
_THUMBNAIL_SIDE = 176  # of a square of the same area
_THUMBNAILS = ((1, 92), (1, 75), (0.9, 55), (0.8, 40), (0.65, 35), (0.5, 30), (0.25, 20))  # scale, quality


@dataclass(frozen=True)
class Origin:
    """What is known of a picture besides its pixels."""

    name: str | None = None  # of the marked file
    sha256: str | None = None
    prompt: str | None = None
    seed: int | None = None
    title: str | None = None  # until it has a file. By default, the prompt's first words and the seed
    grown: bool = False  # by the sampler
    source_sha256: str | None = None  # of the file that this is a marked copy of,
    settings: str | None = None  # and how that copy was made
    base_sha256: str | None = None  # `pixels_sha256` of the picture that was given to be marked


def free_shifts(pixels: Tensor, mark: Mark, base: str, alpha: Tensor | None = None) -> Tensor:
    """(TILE²,): the shifts far from those of the picture's near-duplicates. One on record keeps its own."""
    record, taken = mark.key.record, np.zeros((TILE, TILE), bool)
    own, (_, height, width) = _versions(record, mark.word, base), pixels.shape
    if not own and len(table := table_of(record.descriptors(prefix(mark.word)))):
        frame = _on_grey(pixels, alpha)
        table = near(frame.luma[0].cpu(), table)
        own = list(filter(_from_sampler, _awaiting(record, table, (width, height), _sketch(frame))))
        taken[table["shift"][:, 1], table["shift"][:, 0]] = True
    if own:
        return torch.arange(TILE**2) == TILE * own[0].shift_y + own[0].shift_x
    if not taken.any():
        return torch.ones(TILE**2, dtype=torch.bool)
    distances = ndimage.distance_transform_edt(np.pad(~taken, _APART, "wrap"))[_APART:-_APART, _APART:-_APART]
    return torch.from_numpy(distances >= min(_APART, distances.max())).flatten()


def entry_for(pixels: Tensor, mark: Mark, alpha: Tensor | None, grid: Grid) -> Recorded:
    """`pixels` is (3, H, W) as it was marked, and `alpha` (H, W). Writes nothing."""
    return entry_on(grid, pixels, mark.word, alpha)


@torch.no_grad()
def entry_on(grid: Grid, pixels: Tensor, word: int | None, alpha: Tensor | None = None) -> Recorded:
    alpha = checked_alpha(alpha, pixels)
    frame, digest = _on_grey(pixels, alpha), pixels_sha256(pixels, alpha)
    _, height, width = pixels.shape
    return Recorded(
        id=_id(word, width, digest),
        word=word,
        time=now(),
        width=width,
        height=height,
        **vars(grid),
        pixels_sha256=digest,
        thumbnail=_thumbnail(frame, alpha),
        sketch=_sketch(frame),
    )


def keep(entry: Recorded, mark: Mark, origin: Origin) -> Recorded:
    """A picture has one entry, however often it is marked, topped up or saved."""
    record, base = mark.key.record, origin.base_sha256 or entry.pixels_sha256
    versions = _versions(record, mark.word, base, entry.pixels_sha256) or _saved_as(entry, record, origin)
    versions = [other for other in versions if other.moment is None]
    id = next((other.id for other in versions if _completes(entry, other, origin)), entry.id)
    # The sampler's entry takes the host's pixels as its base, by which a second file will find it.
    base = next((other.base_sha256 or base for other in versions if not _from_sampler(other)), base)
    entry = replace(_described(entry, origin), id=id, base_sha256=base)
    record.add(entry)
    return record.get(id) or entry


def record_unmarked(
    pixels: Tensor, record: Record, origin: Origin, alpha: Tensor | None = None
) -> tuple[Recorded, bool]:
    """Returns the entry, and whether it is new. One that is there already only gains the file."""
    if known := record.with_hash(origin.sha256) if origin.sha256 else []:
        return known[0], False
    entry = _described(entry_on(Grid(octave_for(*pixels.shape[1:]), 0, 0), pixels, None, alpha), origin)
    same = entry.pixels_sha256, entry.width, None
    known = [
        each for each in record.with_hash(same[0]) if (each.pixels_sha256, each.width, each.moment) == same
    ]
    if known:
        entry = replace(known[0], name=entry.name, sha256=entry.sha256, source_sha256=None, settings=None)
    record.add(entry)
    return entry, not known


def record_clip(clip: Clip, times: Times, grid: Grid, mark: Mark, origin: Origin) -> None:
    """Its key frames, wherever the mark reads. Their ids depend on all of them: clips can start alike."""
    indices = (index for start, stop in times for index in key_frames(clip, start, stop))
    stills = {index: entry_on(grid, clip.picture(index), mark.word) for index in indices}
    whole = _id(*(still.id for still in stills.values()))
    ids = [_id(whole, index) for index in stills]
    mark.key.record.merge(
        replace(
            _described(still, origin),
            id=id,
            sketch=b"",
            clip=None if id == ids[0] else ids[0],
            moment=round(1000 * clip.times[index]),
            length=round(1000 * clip.duration),
        )
        for id, (index, still) in zip(ids, stills.items(), strict=True)
    )


def _id(*parts: object) -> str:
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()[:16]


def _described(entry: Recorded, origin: Origin) -> Recorded:
    words = " ".join((origin.prompt or "").split()[:_TITLE_WORDS])[:_TITLE_LENGTH].strip(" ,")
    seed = "" if origin.seed is None else f"seed {origin.seed}"
    texts: dict[str, Any] = {
        "name": cut(origin.name, MAX_NAME_BYTES),
        "title": cut(origin.title or ", ".join(filter(None, [words, seed])), MAX_NAME_BYTES),
        "prompt": cut(origin.prompt, MAX_PROMPT_BYTES),
    }
    sketch = b"" if origin.name else entry.sketch  # it only waits for the first file
    return replace(entry, **vars(origin) | texts, sketch=sketch)


def _versions(record: Record, word: int, *hashes: str) -> list[Recorded]:
    """The entries of the picture with these pixels, before or after marking."""
    found = (entry for each in dict.fromkeys(hashes) for entry in record.with_hash(each))
    return [entry for entry in found if entry.word == word]


def _completes(entry: Recorded, other: Recorded, origin: Origin) -> bool:
    """Of two versions of one picture. New pixels with no file stay apart, or their hash would be lost."""
    if (entry.octave, entry.shift_x, entry.shift_y) != (other.octave, other.shift_x, other.shift_y):
        return False
    same_pixels = other.pixels_sha256 in (entry.pixels_sha256, origin.base_sha256)
    return bool(same_pixels or origin.name or other.grown)


def _saved_as(entry: Recorded, record: Record, origin: Origin) -> list[Recorded]:
    """The entry that this picture had before the host decoded or compressed it, which no hash finds."""
    table = table_of(record.descriptors(prefix(entry.word or 0, entry.octave, entry.shift_x, entry.shift_y)))
    same = _awaiting(record, table, (entry.width, entry.height), entry.sketch)
    return [other for other in same if origin.name or (origin.base_sha256 and _from_sampler(other))]


def _awaiting(record: Record, table: Array, size: tuple[int, int], sketch: bytes) -> list[Recorded]:
    """Those in the table that have no file yet, and look just like this. The closest is first."""
    ids = table["id"][(table["size"] == size).all(1)]
    changes = {
        other: np.abs(np.subtract(list(sketch), list(other.sketch))).max()
        for other in record.with_ids(f"{id:016x}" for id in ids)
        if len(other.sketch) == len(sketch)
    }
    return sorted((other for other in changes if changes[other] <= _TOPPED_UP), key=changes.__getitem__)


def _from_sampler(entry: Recorded) -> bool:
    """Whether it was recorded with no original and no file."""
    return entry.base_sha256 == entry.pixels_sha256 and not entry.name


def _on_grey(pixels: Tensor, alpha: Tensor | None) -> Frame:
    return frame_of(
        pixels if alpha is None else flattened(pixels, alpha, GREY), pixels.device, _THUMBNAIL_SIDE * 2
    )


def _sketch(frame: Frame) -> bytes:
    return F.adaptive_avg_pool2d(frame.luma.cpu(), _SKETCH_SIDE).round().byte().numpy().tobytes()


def _thumbnail(frame: Frame, alpha: Tensor | None) -> bytes:
    """The best that fits."""
    scale = min(1, _THUMBNAIL_SIDE / frame.side)
    size = max(1, round(frame.height * scale)), max(1, round(frame.width * scale))
    image = to_image(resample(frame.rgb, size, lobes=2) / 255)
    if alpha is not None:
        step = max(1, len(alpha) // (4 * size[0]))
        opacity = resample(alpha[::step, ::step].float(), size, lobes=1)
        image.putalpha(to_image(opacity.expand(3, -1, -1)).convert("L"))
    for share, quality in _THUMBNAILS:
        file = io.BytesIO()
        small = image.resize([math.ceil(share * side) for side in image.size], Image.Resampling.LANCZOS)
        small.save(file, "WEBP", quality=quality, alpha_quality=20, method=2)
        if file.tell() <= MAX_THUMBNAIL_BYTES:
            break
    return file.getvalue()
