"""A picture file's bytes to tensors, as the picture would be displayed."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from torch import Tensor

from ..errors import GrowError
from ..signal.clip import Clip
from ..signal.pixels import MAX_PIXELS, to_pixels
from . import depth, png
from .blocks import webp_tags
from .metadata import Metadata
from .metadata_reading import read_metadata
from .previews import BAD_EXIF
from .tiff import UNCOMPRESSED, tiff_tag

CODEC_ERRORS = (*BAD_EXIF, EOFError, RuntimeError, OverflowError)
ANIMATIONS = ("WEBP", "GIF", "PNG", "AVIF")
_MAX_FRAME = 8192 * 4352  # pixels

# Pillow hands these to another program, or knows only their headers.
_NEVER_OPENED = ("EPS", "WMF", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG")
_STILLS = ("MPO", "PSD")  # their further frames are a camera's previews, and layers
_SIGNATURES = {
    rb"v/1\x01": "an EXR",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL",
    rb"....ftyp(?:....){0,8}?avi[fs]": "an AVIF",
    rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)": "a HEIC",
    rb"#\?(?:RADIANCE|RGBE)": "a Radiance HDR",
    rb"%PDF": "a PDF",
    rb"%!PS|\xc5\xd0\xd3\xc6": "an EPS",
}


@dataclass(frozen=True)
class Storage:
    """How a file held its pixels, so that a copy can stay near it."""

    mode: str = "RGB"  # Pillow's
    bits: int = 8  # a channel
    signed: bool = False  # or 32-bit integers: no level is agreed to be white
    compressed_tiff: bool = False
    lossy_size: int | None = None  # in bytes, of a lossy WebP or an AVIF
    jpeg: dict[str, Any] | None = None  # Pillow's arguments for the same quantisation
    palette: NDArray[np.uint8] | None = None  # (N, 4): the colours in use


@dataclass(frozen=True, eq=False)
class Picture:
    """An opened file. Of an animation, `pixels` is the first frame."""

    path: Path
    pixels: Tensor  # (3, H, W), upright; uint8, or float32 in 0..1 from a deeper file
    alpha: Tensor | None = None  # (H, W), likewise
    animated: bool = False
    storage: Storage = field(default_factory=Storage)
    metadata: Metadata = field(default_factory=Metadata)
    sha256: str | None = None  # of the file

    @property
    def grey(self) -> bool:
        return self.storage.mode in ("1", "L", "LA", "La", *depth.DEEP_GREY)

    @property
    def opacity(self) -> Tensor | None:
        """Alpha as floats from 0 to 1, or None if it hides nothing."""
        if self.alpha is None or not self.transparent:
            return None
        return self.alpha if self.alpha.is_floating_point() else self.alpha.half().div_(255)

    @property
    def transparent(self) -> bool:
        """One level short of opaque is a rounding error: nobody sees through it."""
        return self.alpha is not None and bool(
            self.alpha.min() < (253.5 / 255 if self.alpha.is_floating_point() else 254)
        )


def formats() -> list[str]:
    """Those that open here. The host chooses Pillow's version and its plugins."""
    Image.init()
    return [name for name in Image.ID if name not in _NEVER_OPENED]


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """It warns of sizes, for which MAX_PIXELS is the limit, and of damaged metadata, which is noted."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def decode_picture(file: IO[bytes], path: Path, deep: bool = True) -> Picture:
    """Decode a file whatever its name says it is. `path` only names it.

    Without `deep`, opaque 16-bit colour comes as bytes: enough to read a mark, in a third of the memory.
    """
    head = file.read(4096)
    if not head:
        raise GrowError(f"{path} is an empty file. Copy or download it again.")
    try:
        with quiet_pillow():
            return _decode(file, head, path, deep)
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError:
        raise GrowError(f"{path} {_why_unopened(head)}") from None
    except CODEC_ERRORS as error:
        if "MAX_TEXT" in str(error):
            raise GrowError(
                f"{path} has a larger colour profile, or more text, than Pillow opens. Export it without."
            ) from error
        raise GrowError(f"{path} is cut short or damaged ({error}). Copy or download it again.") from error


class FileClip(Clip):
    path: Path  # which only names it
    file: IO[bytes]

    @cached_property
    def sha256(self) -> str:  # type: ignore[override]
        return sha256_of(self.file)


def sha256_of(file: IO[bytes]) -> str:
    """It leaves the file where its decoder has it."""
    place = file.tell()
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(place)
    return digest


def check_frame_size(width: int, height: int, path: Path) -> None:
    if width * height > _MAX_FRAME:
        raise GrowError(f"{path} is larger than 8K, which is the limit for clips. Shrink it first.")


def _too_large(path: Path) -> GrowError:
    return GrowError(f"{path} is over the limit of {MAX_PIXELS // 10**6} million pixels. Shrink it first.")


def _why_unopened(head: bytes) -> str:
    advice = "Export it as a PNG or a JPEG."
    name = next((name for start, name in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    if name and not (name == "an AVIF" and "AVIF" in formats()):
        return f"is {name} file, which the installed Pillow cannot open. {advice}"
    if head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return f"is a damaged TIFF, or a kind that Pillow cannot open (32-bit colour, camera raw). {advice}"
    return "is damaged, or is not a picture in a format that opens here, such as PNG, JPEG, WebP or TIFF."


def _decode(file: IO[bytes], head: bytes, path: Path, deep: bool) -> Picture:
    source = png.without_long_text(file, path)
    image: Image.Image = Image.open(source, formats=formats())
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(path)
    animated = image.format not in _STILLS and getattr(image, "is_animated", False)
    if animated and image.format in ANIMATIONS:
        check_frame_size(*image.size, path)
    bits = depth.stored_bits(image, head)
    two_bytes = bits == 16 and depth.has_two_bytes(image)
    if two_bytes:
        depth.select_byte(image, low=False)
    image.load()
    depth.scale_transparency(image, bits)
    storage, metadata = _storage(image, bits, file, head), read_metadata(image, file)
    _turn_upright(image)
    if image.mode == "CMYK" and metadata.profile[16:20] == b"CMYK":
        image, metadata = _to_srgb(image, metadata)
    if two_bytes and (deep or image.has_transparency_data):
        samples = torch.from_numpy(depth.read_colour(image, _low_bytes(source), storage.mode == "LA"))
        pixels, alpha = samples[..., :3].permute(2, 0, 1), samples[..., 3] if samples.shape[2] == 4 else None
    else:
        image = image.convert("LA") if image.mode == "La" else image
        pixels = _deep_grey(image, path) if image.mode in depth.DEEP_GREY else to_pixels(image)
        alpha = _alpha(image)
    return Picture(path, pixels, alpha, animated, storage, metadata, sha256_of(file))


def _turn_upright(image: Image.Image) -> None:
    with suppress(*BAD_EXIF):  # it turns the pixels before it rewrites the EXIF data, which may be damaged
        ImageOps.exif_transpose(image, in_place=True)


def _low_bytes(file: IO[bytes]) -> Image.Image:
    image = Image.open(file, formats=("PNG", "TIFF"))
    depth.select_byte(image, low=True)
    image.load()
    _turn_upright(image)
    return image


def _storage(image: Image.Image, bits: int, file: IO[bytes], head: bytes) -> Storage:
    mode = "LA" if image.format == "PNG" and head[25] == 4 else image.mode
    signed = 2 in tiff_tag(image, Tag.SampleFormat, 1) or (mode, bits) == ("I", 32)
    storage = Storage(mode, bits, signed, tiff_tag(image, Tag.Compression, UNCOMPRESSED) != [UNCOMPRESSED])
    if isinstance(image, JpegImagePlugin.JpegImageFile) and mode != "CMYK":
        tables = [image.quantization[layer[3]] for layer in image.layer]
        sampling = max(JpegImagePlugin.get_sampling(image), 0)
        options = {"qtables": tables[:2], "subsampling": sampling, "progressive": "progressive" in image.info}
        return replace(storage, jpeg=options)
    if image.format == "AVIF" or (image.format == "WEBP" and b"VP8 " in webp_tags(file)):
        return replace(storage, lossy_size=file.seek(0, io.SEEK_END))
    if mode in ("P", "PA") and (counted := image.convert("RGBA").getcolors()):
        return replace(storage, palette=np.array([colour for _, colour in counted], np.uint8))
    return storage


def _to_srgb(image: Image.Image, metadata: Metadata) -> tuple[Image.Image, Metadata]:
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    try:
        converted = ImageCms.profileToProfile(image, io.BytesIO(metadata.profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:  # viewers ignore a damaged profile too, and saving reports it as lost
        return image, metadata
    return converted or image, replace(metadata, profile=srgb.tobytes())


def _deep_grey(image: Image.Image, path: Path) -> Tensor:
    grey = depth.read_grey(image)
    if not 0 <= grey.min() <= grey.max() <= 1:
        raise GrowError(f"{path} has NaN or out-of-range pixels. Export it with 8 or 16 bits a channel.")
    return torch.from_numpy(grey).expand(3, -1, -1)


def _alpha(image: Image.Image) -> Tensor | None:
    if image.mode in depth.DEEP_GREY:
        key = image.info.get("transparency")
        return None if key is None else torch.from_numpy(np.asarray(image) != key).byte().mul_(255)
    if not image.has_transparency_data:
        return None
    with_alpha = image if image.mode in ("RGBA", "LA", "PA") else image.convert("RGBA")
    return torch.from_numpy(np.array(with_alpha.getchannel("A")))
