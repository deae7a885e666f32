"""Routes that read an uploaded picture or clip with every key. They leave the GPU to the queue."""

import io
from pathlib import Path, PurePosixPath
from urllib.parse import quote
from zipfile import ZipFile

from aiohttp import MultipartWriter

from ...grow_core import Claim, GrowError, Key, examine
from ..store import key_store
from ..thumbnails import CARD, thumbnail
from .serving import MEGABYTE, Reply, Upload

MAX_UPLOAD = 100 * MEGABYTE
_MAX_UNZIPPED, _MAX_MEMBERS = 300 * MEGABYTE, 5000


def check(upload: Upload) -> Reply:
    copy = examine(io.BytesIO(upload.data), Path(upload.name), _keys(), cancel=upload.cancel)
    small = thumbnail(next(iter(copy.frames.values())), None, CARD)
    return {"reading": copy.reading.report(), "picture": small, "sha256": copy.sha256}


def evidence(upload: Upload) -> bytes:
    keys, options = _keys(), upload.options
    name, original, found = (options.get(each, "") for each in ("artist", "original_link", "copy_link"))
    claim = Claim(name, original, found, {"true": True, "false": False}.get(options.get("show_message", "")))
    copy = examine(io.BytesIO(upload.data), Path(upload.name), keys, cancel=upload.cancel)
    return copy.page(keys, claim).encode()


def unzip(upload: Upload) -> MultipartWriter:
    """A zip's files, as a form. A backup of keys gives none, since no route returns a secret."""
    form = MultipartWriter("form-data")
    try:
        with ZipFile(io.BytesIO(upload.data)) as archive:
            paths = {each: PurePosixPath(each.filename.replace("\\", "/")) for each in archive.infolist()}
            if any(path.name == "key.txt" for path in paths.values()):
                return form
            members = [each for each in paths if not each.is_dir() and paths[each].suffix.lower() != ".txt"]
            if len(members) > _MAX_MEMBERS or sum(each.file_size for each in members) > _MAX_UNZIPPED:
                raise GrowError(f"{upload.name} is too large to open here. Unzip it, and drop the folder.")
            for each in members:
                with archive.open(each) as file:
                    part = form.append(file.read(each.file_size))
                part.set_content_disposition(
                    "form-data", False, name=quote(str(paths[each])), filename="file"
                )
    except GrowError:
        raise
    except Exception:  # each of a zip's methods has errors of its own
        raise GrowError(
            f"{upload.name} is damaged, or has a password. Unzip it, and drop the folder."
        ) from None
    return form


def _keys() -> list[Key]:
    keys, _ = key_store().load_all()
    if not keys:
        raise GrowError("There is no key here to check with. Import yours first.")
    return keys
