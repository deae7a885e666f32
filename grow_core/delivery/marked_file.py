"""A marked copy of a picture file, made only if the file itself reads."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

import torch

from ..api import mark_picture
from ..embed.mark import Mark
from ..embed.verification import Verification, read_back
from ..errors import GrowError, TooPlainError
from ..format.constants import TILE
from ..media.decoding import Picture, decode_picture
from ..media.disclosure import for_copy, settings_of
from ..media.embedded import prompt_in, texts_in
from ..media.encoding import Encoded, check_encodable, compact_encodings, encode, to_samples
from ..media.pictures import check_output, write_file
from ..media.workflows import prompt_and_seed
from ..reading.pipeline import read_through_vae
from ..record.entry import Recorded
from ..record.recording import Origin, entry_for, free_shifts, keep
from ..vae import Vae

_RECORDING = Lock()
_MARGIN_KEPT = 0.95  # the share of the mark's margin that a smaller file must keep


@dataclass(frozen=True)
class MarkedFile:
    psnr: float  # of the visible pixels, before the format's own loss
    notes: tuple[str, ...]  # what was taken out, and what the new file does not keep: tell the user
    margin: float  # of the file as it decodes
    data: bytes = field(repr=False)
    entry: Recorded = field(repr=False)  # for the record, which `write_marked` adds it to
    replaced: tuple[str, ...] = ()  # the user's other messages that the source carried


@dataclass(frozen=True)
class _File:
    encoded: Encoded
    decoded: Picture
    verification: Verification


def save_marked(
    picture: Picture,
    mark: Mark,
    path: Path | str,
    strength: float = 1.0,
    vae: Vae | None = None,
    force: bool = False,
    device: torch.device | None = None,
) -> MarkedFile:
    """With a `vae`, the mark must read through it too. If this raises, `path` is as it was."""
    kind = check_output(picture, path, force)
    prompt, seed = prompt_and_seed(prompt_in(texts_in(picture.metadata)))
    settings = settings_of(mark.key, mark.recipient, strength)
    origin = Origin(prompt=prompt, seed=seed, source_sha256=picture.sha256, settings=settings)
    marked = encode_marked(picture, mark, kind, strength, vae, device)
    with _RECORDING:
        if _crowded(marked.entry, picture, mark):
            marked = encode_marked(picture, mark, kind, strength, vae, device)
        write_marked(marked, mark, Path(path), origin, force)
    return marked


def _crowded(entry: Recorded, picture: Picture, mark: Mark) -> bool:
    """Whether another thread has meanwhile given this shift to a near-duplicate. A grown one cannot move."""
    free = free_shifts(picture.pixels, mark, entry.base_sha256 or "", picture.opacity)
    return not (entry.grown or free[TILE * entry.shift_y + entry.shift_x])


def write_marked(marked: MarkedFile, mark: Mark, path: Path, origin: Origin, force: bool = False) -> None:
    """Recorded first, so that a kill leaves no marked file that its owner has no record of."""
    origin = replace(origin, grown=marked.entry.grown, base_sha256=marked.entry.base_sha256)
    keep(marked.entry, mark, _of_file(origin, path, marked.data))
    write_file(path, marked.data, force)


def _of_file(origin: Origin, path: Path, data: bytes) -> Origin:
    return replace(origin, name=path.name, sha256=hashlib.sha256(data).hexdigest())


def encode_marked(
    picture: Picture,
    mark: Mark,
    kind: str,
    strength: float = 1.0,
    vae: Vae | None = None,
    device: torch.device | None = None,
) -> MarkedFile:
    """Marks, encodes as Pillow's format `kind`, and verifies the encoded bytes, all in memory."""
    check_encodable(picture, kind)
    picture = for_copy(picture, mark.key, mark.message, mark.recipient)
    tried: list[_File] = []

    def check(pixels: torch.Tensor) -> Verification:
        tried.clear()
        tried.append(_smallest(picture, pixels, mark, kind, device))
        return tried[0].verification

    # Bytes stay bytes, at a quarter of the memory of floats.
    out = torch.empty_like(
        picture.pixels, dtype=torch.float32 if picture.pixels.is_floating_point() else None
    )
    try:
        marked = mark_picture(picture.pixels, mark, strength, device, picture.opacity, out, check)
    except TooPlainError as error:
        lossy = tried and kind in ("JPEG", "AVIF")
        raise TooPlainError(f"{error} Saving it as PNG may be enough." if lossy else str(error)) from None
    encoded, saved = tried[0].encoded, tried[0].decoded
    if vae is not None:
        _check_through_vae(saved, mark, vae)
    entry = entry_for(saved.pixels, mark, saved.opacity, marked.grid)
    entry = replace(entry, grown=marked.grown, base_sha256=marked.base_sha256)
    notes = marked.notes + encoded.notes
    return MarkedFile(marked.psnr, notes, marked.margin, encoded.data, entry, marked.replaced)


def _smallest(
    picture: Picture, pixels: torch.Tensor, mark: Mark, kind: str, device: torch.device | None
) -> _File:
    """A file near the original's size if that keeps the mark, or else the most faithful."""

    def read(encoded: Encoded) -> _File:
        saved = decode_picture(io.BytesIO(encoded.data), picture.path, deep=False)
        return _File(encoded, saved, read_back(saved.pixels, mark.key, mark.word, saved.opacity, device))

    samples, compact, margin = to_samples(picture, pixels, kind), None, None
    for file in map(read, compact_encodings(picture, samples, kind)):
        compact = file if file.verification.marked else None
        if compact:
            margin = margin or read_back(pixels, mark.key, mark.word, picture.opacity, device).margin
            if compact.verification.margin >= _MARGIN_KEPT * margin:
                return compact
    faithful = encode(picture, samples, kind)
    del samples
    if kind == "JPEG" and compact and len(compact.encoded.data) > len(faithful.data):
        return compact  # the original's own quality is the higher
    return read(faithful)


def _check_through_vae(saved: Picture, mark: Mark, vae: Vae) -> None:
    if mark.message not in read_through_vae(saved.pixels, mark.key, vae).messages:
        raise GrowError(
            "The mark does not read through this VAE, so no file was written. "
            "Raise the strength, or mark without the VAE."
        )
