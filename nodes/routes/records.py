"""Routes for the record of marked pictures."""

from ...grow_core import GrowError, Key
from ...grow_core.keys.backup_state import note_deleted
from ...grow_core.record.entry import Recorded
from ..thumbnails import data_url
from .keys import named_key
from .serving import Fields, Reply

_PAGE = 40


def list_records(fields: Fields) -> Reply:
    key = named_key(fields)
    total = key.record.count()
    entries = key.record.page(min(max(fields.get("offset", int, 0), 0), total), _PAGE)
    return {"total": total, "size": _PAGE, "pictures": [_listed(key, entry) for entry in entries]}


def _listed(key: Key, entry: Recorded) -> Reply:
    message = key.ledger.find(entry.word)
    return {
        **{name: getattr(entry, name) for name in ("id", "name", "time", "width", "height", "length")},
        "message": message and message.text,
        "thumbnail": data_url(entry.thumbnail, "webp"),
    }


def thumbnail(fields: Fields) -> Reply:
    file = named_key(fields).record.thumbnail(_checked(fields.get("id", str)))
    if file is None:
        raise GrowError("That picture is not in the record.")
    return {"thumbnail": data_url(file, "webp")}


def delete(fields: Fields) -> Reply:
    key = named_key(fields)
    deleted = key.record.delete([_checked(id) for id in fields.get("ids", list)])
    note_deleted(key, deleted)
    return {"deleted": deleted}


def _checked(id: object) -> str:
    if not (isinstance(id, str) and id.isascii()):
        raise GrowError("A picture's id is text, as the list gives it.")
    return id
