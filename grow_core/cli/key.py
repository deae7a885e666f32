"""`grow-watermark key`."""

from argparse import Namespace
from pathlib import Path

from ..errors import GrowError
from ..store.backup import export_key, import_key
from ..store.disk import create_private
from ..store.key import Key
from ..store.keystore import KeyStore
from .console import ERROR, OK, complain, counted, note, say


def run(arguments: Namespace) -> int:
    store = KeyStore(arguments.keys)
    match arguments.action:
        case "new":
            return _new(store, arguments.name)
        case "export":
            return _export(store, arguments.name, arguments.output)
        case "import":
            return _import(store, arguments.file)
        case _:
            return _list(store)


def news_of(key: Key) -> str:
    return (
        f"Made the key {_label(key)} in {key.folder}. Back it up now: nothing else can read its marks. "
        "Copy that folder, or use `grow-watermark key export`."
    )


def _label(key: Key) -> str:
    return f"'{key.name}' ({key.fingerprint})"


def _new(store: KeyStore, name: str) -> int:
    say(news_of(store.create(name)))
    return OK


def _list(store: KeyStore) -> int:
    names, status = store.names(), OK
    note(f"{counted(len(names), 'key')} in {store.root}")
    width = max(map(len, names), default=0)
    for name in names:
        try:
            key = store.load(name)
            say(f"{name:{width}}  {key.fingerprint}  {counted(len(key.ledger.words()), 'message')}")
        except GrowError as error:
            complain(str(error))
            status = ERROR
    return status


def _export(store: KeyStore, name: str, path: Path) -> int:
    try:
        create_private(path, export_key(store, name))
    except FileExistsError:
        raise GrowError(f"{path} exists, and an export overwrites nothing. Give another name.") from None
    except OSError as error:
        raise GrowError(f"Cannot write {path}: {error.strerror}.") from error
    say(f"Exported {_label(store.load(name))} and its ledger to {path}.")
    note("That file holds the secret: whoever has it can mark pictures as you. Keep it private.")
    return OK


def _import(store: KeyStore, path: Path) -> int:
    if path.is_dir():
        raise GrowError(f"{path} is a folder. If it is a key's, copy it into {store.root}.")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error
    imported = import_key(store, data)
    label, messages = _label(imported.key), counted(imported.messages, "message")
    if imported.created:
        say(f"Imported the key as {label}, with {messages}, into {store.root}.")
    else:
        say(f"This key was already here as {label}. Merged {messages} into its ledger.")
    if imported.lost:
        raise GrowError(
            f"{path} is cut short or damaged, and lacks {counted(imported.lost, 'message')}. "
            "Export the key again and import that."
        )
    return OK
