"""`grow-watermark record` and `forget`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from ..errors import GrowError
from ..keys.history import Query, forget, plan_forgetting, search
from ..keys.key import Key
from ..keys.keystore import KeyStore
from ..keys.ledger import Entry
from ..record.entry import Recorded
from .console import ERROR, OK, complain, counted, note, quoted, say
from .key import news_of

_SHOWN = ("id", "time", "width", "height", "name", "sha256", "prompt", "seed", "label", "grown", "stamped")


def run(arguments: Namespace) -> int:
    store = KeyStore(arguments.keys)
    if arguments.action == "add":
        return _add(store, arguments.key, arguments.files)
    key = store.load(arguments.key)
    match arguments.action:
        case "delete":
            return _delete(key, arguments.ids)
        case "forget":
            return _forget(key, arguments.text, arguments.yes)
        case _:
            return _list(key, arguments)


def _list(key: Key, arguments: Namespace) -> int:
    query = Query(**{name: getattr(arguments, name) for name in vars(Query())})
    ids = search(key, query)
    fitting = "" if query == Query() else f"{len(ids):,} of "
    note(f"{fitting}{counted(key.record.count(), 'picture')} on the record of the key '{key.name}'")
    size = arguments.limit or len(ids)
    for entry in key.record.with_ids(ids[(arguments.page - 1) * size :][:size]):
        say((_as_json if arguments.json else _as_text)(entry, key.ledger.find(entry.word)))
    return OK


def _as_text(entry: Recorded, message: Entry | None) -> str:
    if message:
        said = "for " * message.recipient + quoted(message.text)
    else:
        said = "(not marked)" if entry.word is None else "(not in the ledger)"
    length = "" if entry.length is None else f", {entry.length / 1000:.1f} s"
    return f"{entry.id}  {entry.time}  {entry.width}×{entry.height}{length}  {said}  {entry.label}"


def _as_json(entry: Recorded, message: Entry | None) -> str:
    more = {
        "message": message and message.text,
        "recipient": bool(message and message.recipient),
        "marked": entry.word is not None,
        "files": [vars(file) for file in entry.files],
    }
    clip = {} if entry.length is None else {"duration": entry.length / 1000}
    return json.dumps({name: getattr(entry, name) for name in _SHOWN} | more | clip)


def _add(store: KeyStore, name: str, paths: list[Path]) -> int:
    # These need torch, which takes seconds to load.
    from ..delivery.inputs import Failure, Inputs
    from ..media.clips import VIDEO_FORMATS
    from ..media.pictures import open_picture
    from ..record.recording import Origin, record_unmarked

    found = list(inputs := Inputs(paths))
    clips = [each for each in found if isinstance(each, Path) and each.suffix.lower() in VIDEO_FORMATS]
    for skip in (*inputs.skips, *(Failure(clip, "A clip is recorded only by marking it.") for clip in clips)):
        note(f"Skipped {skip.path}. {skip.reason}")
    if not (found := [each for each in found if each not in clips]):
        raise GrowError("Found no pictures to record.")
    key, made = store.load_for_marking(name)
    if made:
        note(news_of(key))
    key.record.count()  # a damaged record is one error, and not one for each file
    added = failed = 0
    for each in found:
        if isinstance(each, Path):
            try:
                picture = open_picture(each)
                origin = Origin(name=each.name, sha256=picture.sha256)
                entry, new = record_unmarked(picture.pixels, key.record, origin, picture.opacity)
                say(f"{each}: {'recorded, not marked' if new else f'already on record as {entry.id}'}")
                added += new
            except GrowError as error:
                each = Failure.of(each, error)
        if isinstance(each, Failure):
            complain(each.reason)
            failed += 1
    note(f"{added:,} recorded, {len(found) - added - failed:,} already on record, {failed:,} failed")
    return ERROR if failed else OK


def _delete(key: Key, ids: list[str]) -> int:
    if missing := sum(key.record.get(id) is None for id in ids):
        raise GrowError(
            f"The record of '{key.name}' lacks {missing} of these ids, so nothing was deleted. "
            "`grow-watermark record list` prints them."
        )
    say(f"Deleted {counted(key.record.delete(ids), 'picture')} from the record. Marks on copies still read.")
    return OK


def _forget(key: Key, text: str, agreed: bool) -> int:
    plan = plan_forgetting(key, text)
    say(plan.warning)
    if not agreed and sys.stdin and sys.stdin.isatty():
        note("Type yes to forget it:")
        agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
    if not agreed:
        raise GrowError("Nothing was forgotten. To go ahead, add --yes.")
    forget(key, plan)
    say("Forgotten.")
    return OK
