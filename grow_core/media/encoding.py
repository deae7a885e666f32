"""New pixels to a picture file's bytes, changing nothing else, or saying what else changed."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ..errors import GrowError
from ..format.constants import LUMA
from ..signal.pixels import strips, to_levels
from . import png, tiff
from .decoding import CODEC_ERRORS, Picture, quiet_pillow
from .metadata import Metadata, fit_metadata, save_options
from .palette import to_palette

type Samples = NDArray[Any]  # (H, W, 1 to 4), upright, uint8 or uint16: a file's channels

_FAITHFUL: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
    "WEBP": {"lossless": True, "exact": True},  # lossy WebP always halves the colour resolution
}
_LOSSY_QUALITIES = {"WEBP": (80, 90, 96), "AVIF": (70, 80, 88)}
_JPEG_LARGEST_STEPS = (4, 2)  # of the luma frequencies that hold the mark
_JPEG_MARK_BAND = (0, 1, 8, 9)
_JPEG_OPTIMISED_PIXELS = 40_000_000  # Huffman tables that fit take up to 6 bytes a pixel to find
# By EXIF orientation, from upright to stored: the step down the rows, the step along them, and a transpose.
_TO_STORED = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (1, -1, True),
    7: (-1, -1, True),
    8: (-1, 1, True),
}


@dataclass(frozen=True)
class Encoded:
    data: bytes
    notes: tuple[str, ...]  # what the file does not keep: tell the user


def check_encodable(picture: Picture, kind: str) -> None:
    """Refuses a picture that a file of Pillow's format `kind` would show differently."""
    if picture.animated:
        raise GrowError(f"{picture.path} has several frames or pages. Save one as a still, and mark that.")
    if picture.storage.signed:
        raise GrowError(
            f"{picture.path} holds signed or 32-bit whole numbers, which programs show differently. "
            "Export it with 8 or 16 bits a channel."
        )
    if kind == "JPEG" and picture.transparent:
        raise GrowError(f"{picture.path} has transparency, which JPEG cannot hold. Save it as PNG or WebP.")
    space = picture.metadata.colour_space
    if space and space.profile() is None and not kind == picture.metadata.format == "PNG":
        what = "HDR" if space.hdr else "in an unusual colour space"
        raise GrowError(
            f"{picture.path} is {what}, and its colours would "
            f"change in a new {kind} file. Mark a PNG of it, and save that as PNG."
        )


def to_samples(picture: Picture, pixels: Tensor, kind: str) -> Samples:
    """`pixels` (3, H, W) and the picture's alpha, in the channels and depth nearest the original's."""
    if pixels.shape != picture.pixels.shape:
        raise ValueError(f"Expected pixels of shape {picture.pixels.shape}, got {pixels.shape}.")
    alpha = None if kind == "JPEG" else picture.alpha
    deep = picture.storage.bits > 8 and picture.pixels.is_floating_point() and kind in ("PNG", "TIFF")
    deep_with_alpha = deep and alpha is not None
    grey = picture.grey and kind not in ("WEBP", "AVIF") and not (kind == "TIFF" and deep_with_alpha)
    _, height, width = pixels.shape
    samples = np.empty((height, width, (1 if grey else 3) + (alpha is not None)), "u2" if deep else "u1")
    for rows in strips(height):
        strip = _floats(pixels[:, rows])
        if not strip.isfinite().all():
            raise GrowError(
                f"The new pixels for {picture.path} have NaN or infinite values, and were not saved."
            )
        if grey:
            strip = torch.tensordot(torch.tensor(LUMA), strip, 1)[None]
        if alpha is not None:
            strip = torch.cat([strip, _floats(alpha[None, rows])])
        samples[rows] = to_levels(strip, 65535 if deep else 255).permute(1, 2, 0).numpy()
    return samples


def _floats(pixels: Tensor) -> Tensor:
    return pixels.detach().cpu().float() / (1 if pixels.is_floating_point() else 255)


def encode(picture: Picture, samples: Samples, kind: str) -> Encoded:
    """The most faithful file."""
    return _encode(picture, samples, kind, _FAITHFUL.get(kind, {}))


def compact_encodings(picture: Picture, samples: Samples, kind: str) -> Iterator[Encoded]:
    """Files near the original's size, smallest first. Each loses detail, and so may lose a mark."""
    storage = picture.storage
    if kind == "PNG" and storage.palette is not None:
        with quiet_pillow():
            image = to_palette(_image(samples), storage.palette)
        if image is not None:
            yield _encode(picture, np.asarray(image)[..., None], kind, {"optimize": True}, palette=image)
    elif kind == "JPEG" and storage.jpeg is not None:
        luma, *chroma = storage.jpeg["qtables"]
        for table in dict.fromkeys(_finer(luma, largest) for largest in _JPEG_LARGEST_STEPS):
            yield _encode(picture, samples, kind, {**storage.jpeg, "qtables": [table, *chroma]})
    elif kind == "AVIF" and picture.transparent:
        return  # its alpha would be coarsened too
    elif kind == picture.metadata.format and storage.lossy_size is not None:
        for quality in _LOSSY_QUALITIES[kind]:
            encoded = _encode(picture, samples, kind, {"quality": quality, "exact": True})
            if len(encoded.data) >= storage.lossy_size:  # a smaller one is coarser than the original
                yield encoded


def _finer(table: list[int], largest: int) -> tuple[int, ...]:
    """Under a JPEG's own steps its pixels round back to what they were, and the mark with them."""
    return tuple(min(step, largest) if n in _JPEG_MARK_BAND else step for n, step in enumerate(table))


def _encode(
    picture: Picture, samples: Samples, kind: str, quality: dict[str, Any], palette: Image.Image | None = None
) -> Encoded:
    grey = samples.shape[2] < 3 and palette is None
    try:
        with quiet_pillow():
            metadata, lost = fit_metadata(picture.metadata, kind, grey)
            stored, options = _as_stored(samples, metadata), {**quality, **save_options(metadata)}
            if kind == "TIFF":
                data = tiff.encode(stored, options, picture.storage.compressed_tiff)
            elif samples.dtype == np.uint16:
                data = png.encode_deep(stored, options)
            else:
                data = _by_pillow(stored, kind, options, palette)
    except CODEC_ERRORS as error:
        advice = "" if kind == "PNG" else " Try PNG."
        raise GrowError(f"Cannot save {picture.path} as {kind} ({error}).{advice}") from error
    notes = _pixel_notes(picture, 8 * samples.itemsize, grey, palette is not None)
    return Encoded(data, (*notes, *(f"The {kind} file does not keep {name}." for name in lost)))


def _as_stored(samples: Samples, metadata: Metadata) -> Samples:
    down, across, transposed = _TO_STORED.get(metadata.orientation, (1, 1, False))
    flipped = samples[::down, ::across]
    return flipped.swapaxes(0, 1) if transposed else flipped


def _by_pillow(samples: Samples, kind: str, options: dict[str, Any], palette: Image.Image | None) -> bytes:
    image = _image(samples)
    if palette is not None:
        image.putpalette(palette.getpalette() or [])
        image.info = palette.info
    if kind != "JPEG":
        return _saved(image, kind, options)
    plain = _saved(image, kind, {**options, "progressive": False})
    # Pillow fails if an optimised or progressive JPEG outgrows its buffer, which may be one byte a pixel.
    if len(plain) < 0.95 * image.width * image.height <= _JPEG_OPTIMISED_PIXELS:
        return _saved(image, kind, {**options, "optimize": True})
    return plain


def _saved(image: Image.Image, kind: str, options: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def _image(samples: Samples) -> Image.Image:
    """In strips: all at once, Pillow would make another full copy of turned samples."""
    planes = samples[..., 0] if samples.shape[2] == 1 else samples
    image = Image.new(Image.fromarray(planes[:1]).mode, (planes.shape[1], planes.shape[0]))
    for rows in strips(len(planes)):
        image.paste(Image.fromarray(planes[rows]), (0, rows.start))
    return image


def _pixel_notes(picture: Picture, bits: int, grey: bool, has_palette: bool) -> Iterator[str]:
    storage = picture.storage
    if storage.bits > bits:
        yield f"The original has {storage.bits} bits a channel; this file has {bits}."
    if storage.mode in ("P", "PA", "1") and not has_palette:
        yield "The original's palette is too small to hold a mark; this file has none, and may be larger."
    if picture.grey and not grey:
        yield "The original is greyscale; this file looks the same, but is stored as RGB."
    if storage.mode in ("CMYK", "LAB"):
        yield f"The original is {storage.mode}; this file is RGB, converted from it."
