"""A marked copy of a picture file, made only if the file itself reads."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from ..embed.mark import Mark
from ..embed.picture import mark_picture
from ..embed.verification import Verification, verify
from ..errors import GrowError
from ..media.decoding import Picture, decode_picture
from ..media.embedded import graphs_in, without_earlier_messages
from ..media.encoding import Encoded, check_encodable, compact_encodings, encode, to_samples
from ..media.pictures import check_output, write_file
from ..media.workflows import CLEANED, prompt_and_seed
from ..reading.pipeline import read_through_vae
from ..record.entry import Recorded
from ..record.recording import Origin, entry_for, keep
from ..vae import Vae

_MARGIN_KEPT = 0.95  # the share of the mark's margin that a smaller file must keep


@dataclass(frozen=True)
class MarkedFile:
    psnr: float  # of the visible pixels, before the format's own loss
    notes: tuple[str, ...]  # what the new file does not keep: tell the user
    margin: float  # of the file as it decodes
    data: bytes = field(repr=False)
    entry: Recorded = field(repr=False)  # for the record, which `write_marked` adds it to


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
    metadata, cleaned = without_earlier_messages(picture.metadata)
    marked = encode_marked(replace(picture, metadata=metadata), mark, kind, strength, vae, device)
    write_marked(marked, mark, Path(path), _origin(picture), force)
    return replace(marked, notes=marked.notes + (CLEANED,) * cleaned)


def write_marked(marked: MarkedFile, mark: Mark, path: Path, origin: Origin, force: bool = False) -> None:
    """Recorded first, so that a kill leaves no marked file that its owner has no record of."""
    keep(marked.entry, mark, _of_file(origin, path, marked.data))
    write_file(path, marked.data, force)


def record_file(picture: Picture, mark: Mark, data: bytes) -> None:
    """For a marked file that is on disk already, and whose bytes are `data`."""
    keep(
        entry_for(picture.pixels, mark, picture.opacity), mark, _of_file(_origin(picture), picture.path, data)
    )


def _origin(picture: Picture) -> Origin:
    prompt, seed = prompt_and_seed(graphs_in(picture.metadata).get("prompt"))
    return Origin(prompt=prompt, seed=seed)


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
    """Marks, encodes as Pillow's format `kind`, and verifies, all in memory."""
    check_encodable(picture, kind)
    marked = mark_picture(picture.pixels, mark, strength, device, picture.opacity, _like(picture.pixels))
    samples, psnr, margin = to_samples(picture, marked.pixels, kind), marked.psnr, marked.margin
    del marked  # a whole picture, which the samples now stand for

    compact = None
    for encoded in compact_encodings(picture, samples, kind):
        result, entry = _verify(encoded, picture.path, mark, device)
        if result.marked and result.margin >= _MARGIN_KEPT * margin:
            break
        compact = encoded if result.marked else None
    else:
        encoded = encode(picture, samples, kind)
        del samples
        if kind == "JPEG" and compact and len(compact.data) > len(encoded.data):
            encoded = compact  # the original's own quality is the higher
        result, entry = _verify(encoded, picture.path, mark, device)
    if entry is None:
        lossless = ", or save it as PNG" if kind in ("JPEG", "AVIF") else ""
        raise GrowError(f"The {kind} file was not written. {result.problem} Raise the strength{lossless}.")
    if vae is not None:
        _check_through_vae(_decoded(encoded, picture.path), mark, vae)
    return MarkedFile(psnr, encoded.notes, result.margin, encoded.data, entry)


def _like(pixels: torch.Tensor) -> torch.Tensor:
    """Bytes stay bytes, at a quarter of the memory of floats."""
    return torch.empty_like(pixels, dtype=torch.float32 if pixels.is_floating_point() else torch.uint8)


def _decoded(encoded: Encoded, path: Path) -> Picture:
    return decode_picture(io.BytesIO(encoded.data), path, deep=False)


def _verify(
    encoded: Encoded, path: Path, mark: Mark, device: torch.device | None
) -> tuple[Verification, Recorded | None]:
    """With the file's entry for the record, if it is marked."""
    saved = _decoded(encoded, path)
    result = verify(saved.pixels, mark, saved.opacity, device, works=False)
    return result, entry_for(saved.pixels, mark, saved.opacity) if result.marked else None


def _check_through_vae(saved: Picture, mark: Mark, vae: Vae) -> None:
    if mark.message not in read_through_vae(saved.pixels, mark.key, vae).messages:
        raise GrowError(
            "The mark does not read through this VAE, so no file was written. "
            "Raise the strength, or mark without the VAE."
        )
