"""`grow-watermark record`."""

import json
from argparse import Namespace

from ..errors import GrowError
from ..keys.key import Key
from ..keys.keystore import KeyStore
from ..record.entry import Recorded
from .console import OK, counted, note, quoted, say

_PAGE = 1000


def run(arguments: Namespace) -> int:
    key = KeyStore(arguments.keys).load(arguments.key)
    return _delete(key, arguments.ids) if arguments.action == "delete" else _list(key, arguments.json)


def _list(key: Key, as_json: bool) -> int:
    count = key.record.count()
    note(f"{counted(count, 'picture')} on the record of the key '{key.name}'")
    for offset in range(0, count, _PAGE):
        for entry in key.record.page(offset, _PAGE):
            known = key.ledger.find(entry.word)
            say((_as_json if as_json else _as_text)(entry, known.text if known else None))
    return OK


def _as_text(entry: Recorded, message: str | None) -> str:
    said = "(not in the ledger)" if message is None else quoted(message)
    size = f"{entry.width}×{entry.height}" + (
        "" if entry.length is None else f", {entry.length / 1000:.1f} s"
    )
    return f"{entry.id}  {entry.time}  {size}  {said}  {entry.name or ''}".rstrip()


def _as_json(entry: Recorded, message: str | None) -> str:
    names = ("id", "time", "width", "height", "name", "sha256", "prompt", "seed")
    clip = {} if entry.length is None else {"duration": entry.length / 1000}
    return json.dumps({name: getattr(entry, name) for name in names} | {"message": message} | clip)


def _delete(key: Key, ids: list[str]) -> int:
    if missing := sum(key.record.get(id) is None for id in ids):
        raise GrowError(
            f"The record of '{key.name}' lacks {missing} of these ids, so nothing was deleted. "
            "`grow-watermark record list` prints them."
        )
    say(f"Deleted {counted(key.record.delete(ids), 'picture')} from the record. Marks on copies still read.")
    return OK
