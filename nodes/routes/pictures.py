"""Routes that read an uploaded picture with every key. They use the CPU, and leave the GPU to the queue."""

import hashlib
import io
from pathlib import Path

from ...grow_core import GrowError, Key, Reading
from ...grow_core.embed.inspection import read_any
from ...grow_core.files.decoding import Picture, decode_picture
from ...grow_core.files.evidence import evidence_page
from ...grow_core.store.keyring import load_all
from ..store import key_store, remove_secrets
from ..thumbnails import CARD, thumbnail
from .serving import MEGABYTE, Reply, Upload

MAX_UPLOAD = 100 * MEGABYTE


def check(upload: Upload) -> Reply:
    picture, reading = _read(upload, _keys())
    small = thumbnail(picture.pixels, picture.alpha, CARD)
    return {"reading": reading.report(), "picture": small, "animated": picture.animated}


def evidence(upload: Upload) -> bytes:
    keys = _keys()
    picture, reading = _read(upload, keys)
    sha256 = hashlib.sha256(upload.data).hexdigest()
    page = evidence_page(picture.pixels, keys, upload.name, sha256, picture.opacity, reading)
    return remove_secrets(page).encode()


def _keys() -> list[Key]:
    keys, _ = load_all(key_store())
    if not keys:
        raise GrowError("There is no key here to check with. Import yours first.")
    return keys


def _read(upload: Upload, keys: list[Key]) -> tuple[Picture, Reading]:
    picture = decode_picture(io.BytesIO(upload.data), Path(upload.name), deep=False)
    return picture, read_any(picture.pixels, keys, alpha=picture.opacity, cancel=upload.cancel)
