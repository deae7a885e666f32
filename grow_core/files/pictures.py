"""Picture files to tensors and back, changing nothing but the pixels, or saying what else changed."""

import io
import re
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, UnidentifiedImageError

from ..errors import GrowError
from ..signal.pixels import MAX_PIXELS, to_image, to_levels, to_pixels
from ..store.disk import replace_file
from .metadata import Metadata, fit_metadata, read_metadata, save_options

OUTPUT_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
SUFFIXES = frozenset({*OUTPUT_FORMATS, ".jfif", ".bmp", ".gif"})  # of the files worth opening in a folder

_INPUT_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
_QUALITY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
    "WEBP": {"lossless": True, "exact": True},  # lossy WebP always halves the colour resolution
}
_DEEP_GREY = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_CODEC_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    IndexError,
    TypeError,
    struct.error,
)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TO_STORED = {**_TO_UPRIGHT, 6: _TO_UPRIGHT[8], 8: _TO_UPRIGHT[6]}


@dataclass(frozen=True, eq=False)
class Picture:
    """An opened file. Of an animation, `pixels` is the first frame."""

    path: Path
    pixels: torch.Tensor  # (3, H, W), upright; uint8, or float32 in 0..1 from deep greyscale
    alpha: Image.Image | None
    mode: str  # Pillow's, as the file was stored
    bits: int  # a channel, as the file was stored
    animated: bool
    metadata: Metadata

    @property
    def grey(self) -> bool:
        return self.mode in ("1", "L", "LA", *_DEEP_GREY)

    @property
    def transparent(self) -> bool:
        return self.alpha is not None and self.alpha.getextrema() != (255, 255)


def open_picture(path: Path | str) -> Picture:
    """Decode a file as it would be displayed, whatever its name says it is."""
    path = Path(path)
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is the limit
            return _decode(path, file)
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError:
        raise GrowError(
            f"{path} is damaged, or is not a picture in a format that reads here ({', '.join(_readable())})."
        ) from None
    except _CODEC_ERRORS as error:
        if isinstance(error, OSError) and error.filename:
            raise GrowError(f"Cannot open {path}: {error.strerror}.") from error
        raise GrowError(f"{path} is cut short or damaged ({error}). Copy or download it again.") from error


def check_output(picture: Picture, path: Path | str) -> str:
    """Refuse what `save_picture` would, before any time goes into marking. Returns the output's format."""
    path = Path(path)
    kind = OUTPUT_FORMATS.get(path.suffix.lower())
    if picture.animated:
        raise GrowError(f"{picture.path} has several frames or pages. Save one as a still, and mark that.")
    if kind is None or kind not in _readable():
        suffixes = ", ".join(suffix for suffix, name in OUTPUT_FORMATS.items() if name in _readable())
        raise GrowError(f"Cannot write {path}: end its name with one of {suffixes}.")
    if path.exists() and picture.path.exists() and path.samefile(picture.path):
        raise GrowError(f"{path} is the original, which is never overwritten. Give another name.")
    if path.is_dir():
        raise GrowError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise GrowError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if kind == "JPEG" and picture.transparent:
        raise GrowError(f"{picture.path} has transparency, which JPEG cannot hold. Save it as PNG or WebP.")
    return kind


def save_picture(
    picture: Picture, pixels: torch.Tensor, path: Path | str, check: Callable[[Picture], None] | None = None
) -> list[str]:
    """Write `picture` with new pixels (3, H, W; 0..1), atomically. Returns notes on what was not kept.

    `check` sees the new file, decoded again, before it reaches the disk, and raises to prevent that.
    """
    kind = check_output(picture, path)
    if pixels.shape != picture.pixels.shape:
        raise ValueError(f"Expected pixels of shape {picture.pixels.shape}, got {pixels.shape}.")
    if not pixels.isfinite().all():
        raise GrowError(f"The picture for {path} has NaN or infinite pixels, so it was not saved.")
    image = _compose(picture, pixels, kind)
    metadata, lost = fit_metadata(picture.metadata, kind, grey=image.mode not in ("RGB", "RGBA"))
    notes = _pixel_notes(picture, image) + [f"The {kind} file does not keep {name}." for name in lost]
    if metadata.orientation in _TO_STORED:
        image = image.transpose(_TO_STORED[metadata.orientation])
    try:
        encoded = io.BytesIO()
        image.save(encoded, kind, **_QUALITY.get(kind, {}), **save_options(metadata))
    except _CODEC_ERRORS as error:
        raise GrowError(f"Cannot write {path} as {kind} ({error}). Try PNG.") from error
    if check is not None:
        encoded.seek(0)
        check(_decode(Path(path), encoded))
    try:
        replace_file(Path(path), encoded.getbuffer())
    except OSError as error:
        raise GrowError(f"Cannot write {path}: {error.strerror}.") from error
    return notes


def _readable() -> list[str]:
    """AVIF needs a recent Pillow, and the host chooses the version."""
    Image.init()
    return [name for name in _INPUT_FORMATS if name in Image.OPEN]


def _too_large(path: Path) -> GrowError:
    return GrowError(f"{path} is over the limit of {MAX_PIXELS // 10**6} million pixels. Shrink it first.")


def _decode(path: Path, file: IO[bytes]) -> Picture:
    head = file.read(4096)
    if not head:
        raise GrowError(f"{path} is an empty file. Copy or download it again.")
    image: Image.Image = Image.open(file, formats=_readable())
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(path)
    mode, bits = _storage(image, head)
    animated = image.format != "MPO" and getattr(image, "is_animated", False)  # MPO: a camera's JPEG
    image.load()
    metadata = read_metadata(image, file)
    if metadata.orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[metadata.orientation])
    if mode == "CMYK" and metadata.profile[16:20] == b"CMYK":
        image, metadata = _to_srgb(image, metadata)
    pixels = _deep_pixels(path, image) if mode in _DEEP_GREY else to_pixels(image)
    return Picture(path, pixels, _alpha(image), mode, bits, animated, metadata)


def _storage(image: Image.Image, head: bytes) -> tuple[str, int]:
    """The file's mode and bits a channel. Pillow opens deep colour as 8-bit without a word."""
    if image.format == "PNG":
        bits, colour_type = head[24:26]
        return "LA" if colour_type == 4 else image.mode, bits
    if image.format == "TIFF":
        return image.mode, int(np.max(image.getexif().get(258, 1)))
    if image.format == "AVIF" and (match := re.search(rb"pixi\0{4}.(.)", head, re.DOTALL)):
        return image.mode, match[1][0]
    return image.mode, 8


def _to_srgb(image: Image.Image, metadata: Metadata) -> tuple[Image.Image, Metadata]:
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    try:
        converted = ImageCms.profileToProfile(image, io.BytesIO(metadata.profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:  # viewers ignore a damaged profile too, and saving reports it as lost
        return image, metadata
    return converted or image, replace(metadata, profile=srgb.tobytes())


def _deep_pixels(path: Path, image: Image.Image) -> torch.Tensor:
    grey: NDArray[np.float32] = np.array(image, np.float32)
    grey /= 1 if image.mode == "F" else 65535
    if not 0 <= grey.min() <= grey.max() <= 1:
        raise GrowError(f"{path} has NaN or out-of-range pixels. Export it with 8 or 16 bits a channel.")
    return torch.from_numpy(grey).expand(3, -1, -1)


def _alpha(image: Image.Image) -> Image.Image | None:
    if image.mode in ("RGBA", "LA", "PA"):
        return image.getchannel("A")
    if "transparency" not in image.info:
        return None
    if image.mode in _DEEP_GREY:
        return Image.fromarray(np.asarray(image) != image.info["transparency"]).convert("L")
    return image.convert("RGBA").getchannel("A")


def _compose(picture: Picture, pixels: torch.Tensor, kind: str) -> Image.Image:
    """The new pixels in the mode nearest the original's that Pillow can write as `kind`."""
    if picture.mode in _DEEP_GREY and picture.alpha is None and kind in ("PNG", "TIFF"):
        red, green, blue = pixels.float() / (1 if pixels.is_floating_point() else 255)
        luma = 0.299 * red + 0.587 * green + 0.114 * blue  # as Pillow's convert("L")
        return Image.fromarray(to_levels(luma, 65535).cpu().numpy().astype(np.uint16))
    image = to_image(pixels).convert("L") if picture.grey else to_image(pixels)
    if picture.alpha is not None and kind != "JPEG":
        image.putalpha(picture.alpha)
    if picture.grey and kind in ("WEBP", "AVIF"):
        return image.convert("RGB" if picture.alpha is None else "RGBA")
    return image


def _pixel_notes(picture: Picture, image: Image.Image) -> list[str]:
    notes = []
    bits = 16 if image.mode == "I;16" else 8
    if picture.bits > bits:
        notes.append(f"The original has {picture.bits} bits a channel; this file has {bits}.")
    if picture.mode in ("P", "PA", "1"):
        notes.append("The original's palette is too small to hold a mark; this file has none.")
    if picture.grey and image.mode in ("RGB", "RGBA"):
        notes.append("The original is greyscale; this file looks the same, but is stored as RGB.")
    if picture.mode in ("CMYK", "LAB"):
        notes.append(f"The original is {picture.mode}; this file is RGB, converted from it.")
    return notes
