"""Opens and saves picture files. No file is replaced unless the caller says so."""

import os
from pathlib import Path

from ..disk import create_file, replace_file
from ..errors import GrowError
from .decoding import Picture, decode_picture, formats
from .encoding import check_encodable

OUTPUT_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
# Of the files worth trying in a folder. One that cannot be opened here is reported, since it may be marked.
SUFFIXES = frozenset(
    {*OUTPUT_FORMATS, ".jfif", ".bmp", ".gif", ".jp2", ".psd", ".tga", ".ppm", ".qoi", ".apng"}
    | {".heic", ".heif", ".jxl", ".exr"}
)


def open_picture(path: Path | str) -> Picture:
    """Decode a file as it would be displayed, whatever its name says it is."""
    try:
        with open(path, "rb") as file:
            return decode_picture(file, Path(path))
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error


def check_output(picture: Picture, path: Path | str, force: bool = False) -> str:
    """Refuses what cannot be written, before any time goes into marking. Returns the output's format."""
    path = Path(path)
    kind = OUTPUT_FORMATS.get(path.suffix.lower())
    if kind is None or kind not in formats():
        suffixes = ", ".join(suffix for suffix, name in OUTPUT_FORMATS.items() if name in formats())
        raise GrowError(f"Cannot write {path}: end its name with one of {suffixes}.")
    check_encodable(picture, kind)
    check_target(picture.path, path, force)
    return kind


def check_target(original: Path, path: Path, force: bool) -> None:
    if path.exists() and original.exists() and path.samefile(original):
        raise GrowError(f"{path} is the original, which is never overwritten. Give another name.")
    if path.is_dir():
        raise GrowError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise GrowError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if os.path.lexists(path) and not force:
        raise _taken(path)


def write_file(path: Path, data: bytes | memoryview, force: bool = False) -> None:
    """Whole or not at all."""
    try:
        (replace_file if force else create_file)(path, data)
    except FileExistsError:
        raise _taken(path) from None
    except OSError as error:
        raise GrowError(f"Cannot write {path}: {error.strerror}.") from error


def _taken(path: Path) -> GrowError:
    return GrowError(f"{path} exists. Give another name, or replace it with --force (in Python, force=True).")
