"""`grow-watermark key`."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..disk import explained, writing
from ..errors import GrowError
from ..keys.backup import note_saved, problems_of, unsaved, write_backup
from ..keys.credit import Credit
from ..keys.key import Key
from ..keys.keystore import KeyStore
from ..keys.restore import restore
from ..keys.salvage import repair
from .console import ERROR, OK, complain, counted, note, say


def run(arguments: Namespace) -> int:
    store = KeyStore(arguments.keys)
    match arguments.action:
        case "new":
            return _new(store, arguments.name)
        case "export":
            return _export(store, arguments.name, arguments.output, arguments.history)
        case "import":
            return _import(store, arguments.files)
        case "rename":
            return _rename(store, arguments.name, arguments.new_name)
        case "default":
            return _default(store, arguments.name)
        case "credit":
            return _credit(store.load(arguments.name), arguments)
        case "repair":
            say(" ".join(repair(store.load(arguments.name))) or "Nothing is damaged.")
            return OK
        case _:
            return _list(store)


def news_of(key: Key) -> str:
    return (
        f"Made the key {_label(key)} in {key.folder}. Back it up now: nothing else can read its marks. "
        "Copy that folder, or use `key export`."
    )


def _label(key: Key) -> str:
    return f"'{key.name}' ({key.fingerprint})"


def _new(store: KeyStore, name: str) -> int:
    say(news_of(store.create(name)))
    return OK


def _rename(store: KeyStore, name: str, new_name: str) -> int:
    store.rename(name, new_name)
    say(f"The key is now in {store.folder(new_name)}.")
    return OK


def _default(store: KeyStore, name: str) -> int:
    before = set(store.names())
    store.make_default(name)
    say(f"The default key is now {_label(store.load(name))}.")
    for renamed in set(store.names()) - before:
        say(f"The key that was called 'default' is now '{renamed}'.")
    return OK


def _credit(key: Key, arguments: Namespace) -> int:
    changes = {name: value for name in vars(Credit()) if (value := getattr(arguments, name)) is not None}
    if changes or arguments.clear:
        kept = Credit()
        with suppress(GrowError):  # a damaged one is set afresh
            kept = kept if arguments.clear else key.credit
        key.set_credit(replace(kept, **changes))
    credit = key.credit
    say(f"Creator:    {credit.creator or '(none)'}")
    say(f"Copyright:  {credit.copyright or '(none)'}")
    say(f"Link:       {credit.link or '(none)'}")
    say(f"AI label:   {'on' if credit.ai_label else 'off'}")
    return OK


def _list(store: KeyStore) -> int:
    names, problems = store.names(), []
    note(f"{counted(len(names), 'key')} in {store.root}")
    width = max(map(len, names), default=0)
    for name in names:
        try:
            key = store.load(name)
            at_risk = unsaved(key)
            state = f"not in a backup: {at_risk}" if at_risk else "backed up"
            damage = problems_of(key)
            messages = counted(len(key.ledger.words()), "message")
            say(f"{name:{width}}  {key.fingerprint}  {messages}  ({'damaged' if damage else state})")
            problems += damage
        except GrowError as error:
            problems.append(str(error))
    return _status(problems)


def _export(store: KeyStore, name: str, path: Path, history: bool) -> int:
    key = store.load(name)
    with explained(f"write {path}"):
        try:
            with writing(path, private=True) as file:
                backup = write_backup(store, name, file, secret=True, history=history)
        except FileExistsError:
            raise GrowError(f"{path} exists, and an export overwrites nothing. Give another name.") from None
    note_saved(key, backup)
    contents = f"{counted(backup.messages, 'message')} and {counted(backup.pictures, 'picture')}"
    say(f"Exported {_label(key)}, with {contents}, to {path}.")
    if backup.left_out:
        left_out = counted(backup.left_out, "older picture")
        say(f"It is not complete: it leaves out {left_out}. Add --history to back up everything.")
    note("That file holds the secret: whoever has it can mark pictures as you. Keep it private.")
    return _status(backup.problems)


def _import(store: KeyStore, paths: list[Path]) -> int:
    restored = restore(store, [(path.as_posix(), path) for path in paths])
    for imported in restored.keys:
        label = _label(imported.key) + (", the default" if imported.key.name == store.default() else "")
        contents = f"{counted(imported.messages, 'message')} and {counted(imported.pictures, 'picture')}"
        news = {
            "added": f"Imported the key as {label}, with {contents}, into {store.root}.",
            "repaired": f"Repaired the key {label}, and merged {contents}.",
            "merged": f"This key was already here as {label}. Merged {contents}.",
        }
        say(news[imported.outcome])
    for each in restored.notes:
        say(each)
    return _status(restored.problems)


def _status(problems: Sequence[str]) -> int:
    for problem in problems:
        complain(problem)
    return ERROR if problems else OK
