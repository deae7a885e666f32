"""A marked copy of a picture file, made only if the file itself reads."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import torch

from ..detect.pipeline import read_through_vae
from ..embed.mark import Mark
from ..embed.picture import mark_picture
from ..embed.verification import Verification, verify
from ..errors import GrowError
from ..vae import Vae
from .decoding import Picture, decode_picture
from .encoding import Encoded, check_encodable, compact_encodings, encode, to_samples
from .pictures import check_output, write_file

_MARGIN_KEPT = 0.95  # the share of the mark's margin that a smaller file must keep


@dataclass(frozen=True)
class MarkedFile:
    psnr: float  # of the visible pixels, before the format's own loss
    notes: tuple[str, ...]  # what the new file does not keep: tell the user
    margin: float  # of the file as it decodes
    data: bytes = field(repr=False)


def save_marked(
    picture: Picture,
    mark: Mark,
    path: Path | str,
    strength: float = 1.0,
    vae: Vae | None = None,
    force: bool = False,
) -> MarkedFile:
    """With a `vae`, the mark must read through it too. If this raises, `path` is as it was."""
    marked = encode_marked(picture, mark, check_output(picture, path, force), strength, vae)
    write_file(Path(path), marked.data, force)
    return marked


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

    for encoded in compact_encodings(picture, samples, kind):
        result = _verify(encoded, picture.path, mark, device)
        if result.marked and result.margin >= _MARGIN_KEPT * margin:
            break
    else:
        encoded = encode(picture, samples, kind)
        del samples
        result = _verify(encoded, picture.path, mark, device)
    if not result.marked:
        lossless = ", or save it as PNG" if kind in ("JPEG", "AVIF") else ""
        raise GrowError(f"The {kind} file was not written. {result.problem} Raise the strength{lossless}.")
    if vae is not None:
        _check_through_vae(_decoded(encoded, picture.path), mark, vae)
    return MarkedFile(psnr, encoded.notes, result.margin, encoded.data)


def _like(pixels: torch.Tensor) -> torch.Tensor:
    """Bytes stay bytes, at a quarter of the memory of floats."""
    return torch.empty_like(pixels, dtype=torch.float32 if pixels.is_floating_point() else torch.uint8)


def _decoded(encoded: Encoded, path: Path) -> Picture:
    return decode_picture(io.BytesIO(encoded.data), path, deep=False)


def _verify(encoded: Encoded, path: Path, mark: Mark, device: torch.device | None) -> Verification:
    saved = _decoded(encoded, path)
    return verify(saved.pixels, mark, saved.opacity, device)


def _check_through_vae(saved: Picture, mark: Mark, vae: Vae) -> None:
    if mark.message not in read_through_vae(saved.pixels, mark.key, vae).messages:
        raise GrowError(
            "The mark does not read through this VAE, so no file was written. "
            "Raise the strength, or mark without the VAE."
        )
