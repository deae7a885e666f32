"""Routes that read an uploaded picture or clip with every key. They leave the GPU to the queue."""

import hashlib
import io
from pathlib import Path

from ...grow_core import GrowError, Key, Reading, read_clip
from ...grow_core.embed.inspection import read_any
from ...grow_core.evidence.page import clip_evidence_page, evidence_page
from ...grow_core.keys.keyring import load_all
from ...grow_core.media.clips import decode_clip, holds_clip
from ...grow_core.media.decoding import Picture, decode_picture
from ..store import key_store, remove_secrets
from ..thumbnails import CARD, thumbnail
from .serving import MEGABYTE, Reply, Upload

MAX_UPLOAD = 100 * MEGABYTE


def check(upload: Upload) -> Reply:
    if holds_clip(file := io.BytesIO(upload.data), Path(upload.name)):
        with decode_clip(file, Path(upload.name)) as clip:
            timed = read_clip(clip, _keys(), cancel=upload.cancel)
            small = thumbnail(clip.picture(timed.frame), None, CARD)
        return {"reading": timed.report(), "picture": small, "animated": False}
    picture, reading = _read(upload, _keys())
    small = thumbnail(picture.pixels, picture.alpha, CARD)
    return {"reading": reading.report(), "picture": small, "animated": picture.animated}


def evidence(upload: Upload) -> bytes:
    keys, sha256 = _keys(), hashlib.sha256(upload.data).hexdigest()
    if holds_clip(file := io.BytesIO(upload.data), Path(upload.name)):
        with decode_clip(file, Path(upload.name)) as clip:
            timed = read_clip(clip, keys, cancel=upload.cancel)
            page = clip_evidence_page(clip, keys, timed, upload.name, sha256)
    else:
        picture, reading = _read(upload, keys)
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
