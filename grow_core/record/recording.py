"""Puts a marked picture on its key's record. Every way of marking comes through `keep` or `record_clip`."""

import hashlib
import io
import math
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import torch
from PIL import Image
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
from ..signal.geometry import Box, Geometry
from ..signal.pixels import strips, to_image
from ..signal.projection import Projection
from ..signal.resample import resample
from ..signal.whitening import score
from .cells import cells_of
from .entry import MAX_NAME_BYTES, MAX_PROMPT_BYTES, MAX_THUMBNAIL_BYTES, Recorded
from .sketches import header_of, levels_of, sketch_of

_CLEAR, _PRESENT = 6.0, 4.5  # z-scores. Among a tile's shifts, chance gives about 3.8
_GREY = 128.0  # under transparent parts
_SAME = 2  # levels by which topping up and saving can move a sketch
_CLIP_SIDE = 384  # samples: two a cell at the least
_THUMBNAIL_SIDE = 176  # of a square of the same area
_THUMBNAILS = ((1, 92), (1, 75), (0.9, 55), (0.8, 40), (0.65, 35), (0.5, 30), (0.25, 20))  # scale, quality


@dataclass(frozen=True)
class Grid:
    octave: int
    shift_x: int
    shift_y: int


@dataclass(frozen=True)
class Origin:
    """What is known of a picture besides its pixels."""

    name: str | None = None  # of the marked file
    sha256: str | None = None
    prompt: str | None = None
    seed: int | None = None


def record_picture(
    pixels: Tensor, mark: Mark, origin: Origin | None = None, alpha: Tensor | None = None
) -> Recorded:
    """`pixels` is (3, H, W) as it was marked, and `alpha` (H, W)."""
    return keep(entry_for(pixels, mark, alpha), mark, origin or Origin())


def record_clip(clip: Clip, times: Times, grid: Grid, mark: Mark, origin: Origin) -> None:
    """A frame a second, wherever the mark reads. Their ids depend on all of them: clips can start alike."""
    starts = {clip.at(start + 1e-3) for start, _ in times} | {
        second[0]
        for second in clip.seconds()
        for start, stop in times
        if start < clip.times[second[0]] < stop
    }
    stills = {}
    for index in sorted(starts):
        pixels = clip.picture(index)
        stills[index] = entry_on(grid, pixels, mark.word, frame_of(pixels, pixels.device, _CLIP_SIDE))
    whole = hashlib.sha256("".join(still.id for still in stills.values()).encode()).hexdigest()
    ids = [hashlib.sha256(f"{whole}/{index}".encode()).hexdigest()[:16] for index in stills]
    mark.key.record.merge(
        replace(
            _described(still, origin),
            id=id,
            clip=None if id == ids[0] else ids[0],
            moment=round(1000 * clip.times[index]),
            length=round(1000 * clip.duration),
        )
        for id, (index, still) in zip(ids, stills.items(), strict=True)
    )


@torch.no_grad()
def entry_for(pixels: Tensor, mark: Mark, alpha: Tensor | None = None) -> Recorded:
    """Writes nothing."""
    alpha = checked_alpha(alpha, pixels)
    frame = frame_of(pixels if alpha is None else flattened(pixels, alpha, _GREY), pixels.device)
    return entry_on(_grid_of(frame, mark), pixels, mark.word, frame, alpha)


def entry_on(grid: Grid, pixels: Tensor, word: int, frame: Frame, alpha: Tensor | None = None) -> Recorded:
    """For a picture whose mark lies on `grid`. `frame` shows it on grey."""
    (_, height, width), cell, shift = (
        pixels.shape,
        CELL << grid.octave,
        np.array([grid.shift_x, grid.shift_y]),
    )
    geometry = Geometry.affine(np.eye(2) / cell, np.zeros(2), shift, 0)
    box = Box(*shift, *(shift + np.array([width, height]) // cell))
    digest = pixels_sha256(pixels)
    return Recorded(
        id=hashlib.sha256(f"{word:016x}/{width}/{digest}".encode()).hexdigest()[:16],
        word=word,
        time=now(),
        width=width,
        height=height,
        **vars(grid),
        pixels_sha256=digest,
        sketch=sketch_of(cells_of(frame, geometry, box), grid.octave),
        thumbnail=_thumbnail(frame, alpha),
    )


def keep(entry: Recorded, mark: Mark, origin: Origin) -> Recorded:
    """A picture has one entry, however often it is marked, topped up or saved."""
    entry = _described(entry, origin)
    entry = replace(entry, id=_twin(entry, mark) or entry.id)
    mark.key.record.add(entry)
    return entry


def _described(entry: Recorded, origin: Origin) -> Recorded:
    name, prompt = _cut(origin.name, MAX_NAME_BYTES), _cut(origin.prompt, MAX_PROMPT_BYTES)
    return replace(entry, name=name, sha256=origin.sha256, prompt=prompt, seed=origin.seed)


def pixels_sha256(pixels: Tensor) -> str:
    digest = hashlib.sha256()
    for rows in strips(pixels.shape[1]):
        digest.update(to_image(pixels[:, rows]).tobytes())
    return digest.hexdigest()


def _twin(entry: Recorded, mark: Mark) -> str | None:
    """The id of the same picture on record. Files of two names are the same only if every pixel is."""
    record = mark.key.record
    sketches = [
        each
        for each in record.sketches(entry.word, header_of(entry.sketch))
        if len(each) == len(entry.sketch)
    ]
    if not sketches:
        return None
    distances = np.abs(levels_of(sketches) - levels_of([entry.sketch])).max(1)
    close = dict.fromkeys(sketches[index] for index in distances.argsort() if distances[index] <= _SAME)
    twins = [
        other
        for sketch in close
        for other in record.with_sketch(entry.word, sketch)
        if _shape(other) == _shape(entry)
        and other.moment is None
        and (other.pixels_sha256 == entry.pixels_sha256 or None in (other.name, entry.name))
    ]
    twins.sort(key=lambda other: other.pixels_sha256 != entry.pixels_sha256)
    return twins[0].id if twins else None


def _shape(entry: Recorded) -> tuple[int, ...]:
    return entry.width, entry.height, entry.shift_x, entry.shift_y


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


def _cut(text: str | None, most: int) -> str | None:
    return text.encode(errors="replace")[:most].decode(errors="ignore") if text else None
