"""Routes for the record of marked pictures."""

import io
from pathlib import Path

from ...grow_core import DEFAULT_AUTHORITY, GrowError, Key, Origin, Recorded, record_unmarked, stamp_record
from ...grow_core.keys import Query, search
from ...grow_core.media import decode_picture, holds_clip
from ..thumbnails import data_url
from .keys import named_key
from .serving import Fields, Reply, Upload

_PAGE = 40


def list_records(fields: Fields) -> Reply:
    key, offset = named_key(fields), max(fields.get("offset", int, 0), 0)
    query = Query(**{name: fields.get(name, str, "") for name in ("text", "since", "until")})
    if query == Query():  # which spares a pass over every entry
        total = key.record.count()
        entries = key.record.page(min(offset, total), _PAGE)
    else:
        ids = search(key, query)
        total, entries = len(ids), list(key.record.with_ids(ids[offset : offset + _PAGE]))
    return {
        "total": total,
        "size": _PAGE,
        "pictures": [_listed(key, entry) for entry in entries],
        "unstamped": key.record.count_unstamped(),
        "authority": DEFAULT_AUTHORITY,
    }


def _listed(key: Key, entry: Recorded) -> Reply:
    message = key.ledger.find(entry.word)
    return {
        **{
            name: getattr(entry, name)
            for name in ("id", "label", "time", "width", "height", "length", "stamped")
        },
        "marked": entry.word is not None,
        "message": message and message.text,
        "recipient": message and message.recipient,
        "thumbnail": data_url(entry.thumbnail, "webp"),
    }


def add(upload: Upload) -> Reply:
    """Records a picture without marking it."""
    key = named_key(Fields({"name": upload.options.get("key")}))
    file, path = io.BytesIO(upload.data), Path(upload.name)
    if holds_clip(file, path):
        raise GrowError("Only still pictures can be recorded without a mark.")
    picture = decode_picture(file, path, deep=False)
    origin = Origin(upload.name, picture.sha256)
    return {"added": record_unmarked(picture.pixels, key.record, origin, picture.opacity)[1]}


def stamp(fields: Fields) -> Reply:
    made = stamp_record(named_key(fields), fields.get("authority", str))
    return vars(made) | {"caution": made.caution} if made else {"pictures": 0}


def thumbnail(fields: Fields) -> Reply:
    entry = named_key(fields).record.get(_checked(fields.get("id", str)))
    if entry is None:
        raise GrowError("That picture is not in the record.")
    return {"thumbnail": data_url(entry.thumbnail, "webp"), "label": entry.label}


def delete(fields: Fields) -> Reply:
    return {"deleted": named_key(fields).record.delete([_checked(id) for id in fields.get("ids", list)])}


def _checked(id: object) -> str:
    if not (isinstance(id, str) and id.isascii()):
        raise GrowError("A picture's id is text, as the list gives it.")
    return id
