"""`grow-watermark key`."""

from argparse import Namespace
from pathlib import Path

from ..disk import create_private
from ..errors import GrowError
from ..keys.backup import export_key
from ..keys.backup_state import note_saved
from ..keys.key import Key
from ..keys.keyfile import KEY_FILE
from ..keys.keystore import KeyStore
from ..keys.restore import is_backup_part, restore
from .console import ERROR, OK, complain, counted, note, say


def run(arguments: Namespace) -> int:
    store = KeyStore(arguments.keys)
    match arguments.action:
        case "new":
            return _new(store, arguments.name)
        case "export":
            return _export(store, arguments.name, arguments.output)
        case "import":
            return _import(store, arguments.files)
        case "rename":
            return _rename(store, arguments.name, arguments.new_name)
        case "default":
            return _default(store, arguments.name)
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
    note_saved(key := store.load(name), secret=True, history=True)
    say(f"Exported {_label(key)}, its ledger and its record to {path}.")
    note("That file holds the secret: whoever has it can mark pictures as you. Keep it private.")
    return OK


def _import(store: KeyStore, paths: list[Path]) -> int:
    restored = restore(store, [_opened(file) for path in paths for file in _files_in(path)])
    for imported in restored.keys:
        label = _label(imported.key) + (", the default" if imported.key.name == store.default() else "")
        contents = f"{counted(imported.messages, 'message')} and {counted(imported.pictures, 'picture')}"
        if imported.created:
            say(f"Imported the key as {label}, with {contents}, into {store.root}.")
        elif imported.repaired:
            say(f"Repaired the key {label}, and merged {contents}.")
        else:
            say(f"This key was already here as {label}. Merged {contents}.")
    for problem in restored.problems:
        complain(problem)
    return ERROR if restored.problems else OK


def _files_in(path: Path) -> list[Path]:
    """A folder is a key's, or holds several keys' folders."""
    if not path.is_dir():
        return [path]
    folders = [key.parent for pattern in (KEY_FILE, f"*/{KEY_FILE}") for key in sorted(path.glob(pattern))]
    return [file for folder in folders for file in sorted(folder.resolve().iterdir()) if is_backup_part(file)]


def _opened(path: Path) -> tuple[str, bytes]:
    try:
        return path.as_posix(), path.read_bytes()
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error
