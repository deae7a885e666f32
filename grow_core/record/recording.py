"""Puts a picture on its key's record. Every way of marking comes through `keep` or `record_clip`."""

import hashlib
import io
import math
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ..clips.result import Times
from ..disk import now
from ..embed.copies import checked_alpha, flattened
from ..embed.mark import Mark, signs_of
from ..errors import GrowError
from ..format.constants import CELL, CODED_BITS, OCTAVES, TILE, octave_for
from ..format.pattern import pattern_for
from ..signal.clip import Clip
from ..signal.frame import Frame, frame_of
from ..signal.geometry import Grid
from ..signal.pixels import to_image
from ..signal.projection import Projection
from ..signal.resample import resample
from ..signal.whitening import score
from .database import Record
from .descriptor import GREY, prefix
from .digest import pixels_sha256
from .entry import MAX_NAME_BYTES, MAX_PROMPT_BYTES, MAX_THUMBNAIL_BYTES, Recorded, cut
from .key_frames import key_frames
from .shortlist import near, table_of

_APART = 6  # cells between the shifts of near-duplicates, while the tile has room
_SKETCH_SIDE = 32  # blocks, whose exact means tell a picture that was saved from one that was changed
_TOPPED_UP = 2  # levels by which topping up and saving can move one
_TITLE_WORDS = 8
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
    for entry in _versions(record, mark.word, base)[:1]:
        taken[entry.shift_y, entry.shift_x] = True
        return torch.from_numpy(taken).flatten()
    if len(table := table_of(record.descriptors(prefix(mark.word, octave_for(*pixels.shape[1:]))))):
        across, down = near(_on_grey(pixels, alpha).luma[0].cpu(), table)["shift"].T
        taken[down, across] = True
    if not taken.any():
        return torch.ones(TILE**2, dtype=torch.bool)
    distances = ndimage.distance_transform_edt(np.pad(~taken, _APART, "wrap"))[_APART:-_APART, _APART:-_APART]
    return torch.from_numpy(distances >= min(_APART, distances.max())).flatten()


def entry_for(pixels: Tensor, mark: Mark, alpha: Tensor | None = None, grid: Grid | None = None) -> Recorded:
    """`pixels` is (3, H, W) as it was marked, and `alpha` (H, W). Writes nothing."""
    grid = grid or _grid_of(
        frame_of(pixels if alpha is None else flattened(pixels, alpha, GREY), pixels.device), mark
    )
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
        sketch=F.adaptive_avg_pool2d(frame.luma.cpu(), _SKETCH_SIDE).round().byte().numpy().tobytes(),
    )


def keep(entry: Recorded, mark: Mark, origin: Origin) -> Recorded:
    """A picture has one entry, however often it is marked, topped up or saved."""
    record, base = mark.key.record, origin.base_sha256 or entry.pixels_sha256
    versions = _versions(record, mark.word, base, entry.pixels_sha256)
    base = next((other.base_sha256 for other in versions if other.base_sha256), base)
    described = _described(entry, replace(origin, base_sha256=base))
    same = [other for other in versions if _completes(entry, other, origin)] or _saved_as(
        entry, record, origin
    )
    id = same[0].id if same else entry.id
    record.add(replace(described, id=id))
    return record.get(id) or described


def record_unmarked(
    pixels: Tensor, record: Record, origin: Origin, alpha: Tensor | None = None
) -> tuple[Recorded, bool]:
    """Returns the entry, and whether it is new. One that is there already only gains the file."""
    if known := record.with_hash(origin.sha256) if origin.sha256 else []:
        return known[0], False
    entry = _described(entry_on(Grid(octave_for(*pixels.shape[1:]), 0, 0), pixels, None, alpha), origin)
    known = [
        each for each in record.with_hash(entry.pixels_sha256) if each.pixels_sha256 == entry.pixels_sha256
    ]
    if known := [each for each in known if (each.width, each.moment) == (entry.width, None)]:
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
    words = " ".join((origin.prompt or "").split()[:_TITLE_WORDS])[:60].strip(" ,")
    title = origin.title or ", ".join(
        filter(None, [words, origin.seed is not None and f"seed {origin.seed}"])
    )
    return replace(
        entry,
        **vars(origin)
        | {
            "sketch": b"" if origin.name else entry.sketch,  # it only waits for the first file
            "name": cut(origin.name, MAX_NAME_BYTES),
            "title": cut(title, MAX_NAME_BYTES),
            "prompt": cut(origin.prompt, MAX_PROMPT_BYTES),
        },
    )


def _versions(record: Record, word: int, *hashes: str) -> list[Recorded]:
    """The entries of the picture with these pixels, before or after marking."""
    found = (entry for each in dict.fromkeys(hashes) for entry in record.with_hash(each))
    return [entry for entry in found if entry.word == word and entry.moment is None]


def _completes(entry: Recorded, other: Recorded, origin: Origin) -> bool:
    """Of two versions of one picture. New pixels with no file stay apart, or their hash would be lost."""
    if (entry.octave, entry.shift_x, entry.shift_y) != (other.octave, other.shift_x, other.shift_y):
        return False
    return bool(
        origin.name or other.grown or other.pixels_sha256 in (entry.pixels_sha256, origin.base_sha256)
    )


def _saved_as(entry: Recorded, record: Record, origin: Origin) -> list[Recorded]:
    """The entry that this picture had before the host decoded or compressed it, which no hash finds."""
    table = table_of(record.descriptors(prefix(entry.word or 0, entry.octave, entry.shift_x, entry.shift_y)))
    ids = table["id"][(table["size"] == (entry.width, entry.height)).all(1)]
    changes = {}
    for other in record.with_ids(f"{id:016x}" for id in ids):
        from_sampler = other.grown and other.base_sha256 == other.pixels_sha256
        if len(other.sketch) == len(entry.sketch) and (origin.name or (origin.base_sha256 and from_sampler)):
            changes[other] = np.abs(np.subtract(list(entry.sketch), list(other.sketch))).max()
    return sorted((other for other in changes if changes[other] <= _TOPPED_UP), key=changes.__getitem__)


def _on_grey(pixels: Tensor, alpha: Tensor | None) -> Frame:
    return frame_of(
        pixels if alpha is None else flattened(pixels, alpha, GREY), pixels.device, _THUMBNAIL_SIDE * 2
    )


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


_CLEAR, _PRESENT = 6.0, 4.5


def _grid_of(frame: Frame, mark: Mark) -> Grid:
    """A latent with large samples is marked an octave or two up."""
    first, fits = octave_for(frame.height, frame.width), []
    for octave in range(first, min(first + 3, OCTAVES)):
        fits.append(_fit(frame, mark, octave))
        if fits[-1][0] > _CLEAR:
            break
    z_score, grid = max(fits, key=itemgetter(0))
    if z_score < _PRESENT:
        raise GrowError(
            "The picture was not recorded: it does not hold this mark, at the size it was marked."
        )
    return grid


def _fit(frame: Frame, mark: Mark, octave: int) -> tuple[float, Grid]:
    """The shift at which the payload fits best, and its z-score."""
    cell, device = CELL << octave, frame.luma.device
    rows, columns = max(2, frame.height // cell), max(2, frame.width // cell)
    step = cell / 2 * frame.luma.shape[1] / frame.height
    evidence = score(resample(frame.luma, (2 * rows, 2 * columns), step, lobes=2))
    cells, pattern = resample(evidence, (rows, columns)), pattern_for(mark.key, device)
    signs = signs_of(mark, octave, device)[:CODED_BITS]
    projection = Projection(cells, pattern, (signs @ pattern.carriers).view(TILE, TILE))
    soft = projection(cells)[0, :CODED_BITS]
    down, across = divmod(int(projection.places[0, 0]), TILE)
    return float(soft @ signs / (soft.norm() + 1e-12)), Grid(octave, across, down)
