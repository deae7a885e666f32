"""Routes for keys, their backups and messages."""

import os
import re
import secrets
import shlex
import sys
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from server import PromptServer

from ... import grow_core
from ...grow_core import GrowError, Key, KeyStore
from ...grow_core.keys import (
    DEFAULT_NAME,
    SECRET_BYTES,
    Backup,
    Credit,
    Imported,
    checksum,
    forget,
    note_facts,
    note_folder_copied,
    note_saved,
    plan_forgetting,
    problems_of,
    repair,
    restore,
    to_word,
    travels_whole,
    unsaved,
    write_backup,
)
from ...grow_core.signal.pixels import MAX_PIXELS
from ..store import check_message, check_name, key_store
from .pictures import MAX_UPLOAD
from .serving import MEGABYTE, Fields, Reply, flags_of

_BACKUP_MEGABYTES = 200  # some 30,000 recorded pictures
MAX_REQUEST = (_BACKUP_MEGABYTES * 4 // 3 + 2) * MEGABYTE  # in base64
_offered: dict[str, Backup] = {}  # the latest download of each key, by fingerprint


def named_key(fields: Fields) -> Key:
    return key_store().load(check_name(fields.get("name", str)))


def list_keys(_: Fields) -> Reply:
    store = key_store()
    limits = {
        "picture_megabytes": MAX_UPLOAD // MEGABYTE,
        "megapixels": MAX_PIXELS // 10**6,
        "backup_megabytes": _BACKUP_MEGABYTES,
    }
    return {"keys": [_listed(store, name) for name in store.names()], "limits": limits}


def _listed(store: KeyStore, name: str) -> Reply:
    try:
        return _public_facts(store, store.load(name))
    except GrowError as error:
        return {"name": name, "default": name == store.default(), "problem": str(error)}


def _public_facts(store: KeyStore, key: Key) -> Reply:
    at_risk, credit, pictures, unstamped = unsaved(key), Credit(), None, None
    with suppress(GrowError):  # `damage` says why
        pictures, unstamped = key.record.count(), key.record.count_unstamped()
    with suppress(GrowError):
        credit = key.credit
    return {
        "name": key.name,
        "default": key.name == store.default(),
        "fingerprint": key.fingerprint,
        "folder": str(key.folder),
        "command": _export_command(store, key),
        "messages": len(key.ledger.words()),
        "pictures": pictures,
        "unstamped": unstamped,
        "credit": vars(credit),
        "damage": problems_of(key),
        "saved": not at_risk.secret,
        "unsaved_messages": at_risk.messages,
        "unsaved_pictures": at_risk.pictures,
        "unsaved_credit": at_risk.credit,
    }


def _export_command(store: KeyStore, key: Key) -> str:
    """With this Python and this clone, since a clone installs no command. The file is outside ComfyUI."""
    name = f"grow-backup-{key.name}-{secrets.token_hex(2)}.txt"  # an export overwrites nothing
    program = [sys.executable, str(Path(grow_core.__file__).parent)]
    words = [
        *program,
        "key",
        "export",
        key.name,
        "--history",
        "--keys",
        str(store.root),
        "-o",
        os.path.join("~", name),
    ]
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(f'"{word}"' if re.search(r"[^\w:\\.~-]", word) else word for word in words)


def describe_key(fields: Fields) -> Reply:
    store, typed = key_store(), fields.get("name", str)
    reply: Reply = {"names": store.names()}
    try:
        reply["name"] = name = check_name(typed)
        if store.has(name):
            return {**reply, "state": "ready", "key": _public_facts(store, store.load(name))}
        return {**reply, "state": "unmade" if name == DEFAULT_NAME else "missing"}
    except GrowError as error:
        return {**reply, "state": "unusable", "problem": str(error), **flags_of(error)}


def new_key(fields: Fields) -> Reply:
    """The editor sends the secret, which lets it offer the key's file. `check` is that file's last line."""
    digits = fields.get("secret", str, secrets.token_hex(SECRET_BYTES))
    if not re.fullmatch(f"[0-9a-f]{{{2 * SECRET_BYTES}}}", digits):
        raise GrowError(f"A secret has {2 * SECRET_BYTES} hexadecimal digits.")
    store, secret, name = key_store(), bytes.fromhex(digits), check_name(fields.get("name", str))
    first = not store.names()
    key = store.add(name, secret)
    if first:  # or a template would ask for another
        store.make_default(name)
    return {"name": key.name, "fingerprint": key.fingerprint, "check": checksum(secret)}


def import_keys(fields: Fields) -> Reply:
    store = key_store()
    try:
        sent = map(Fields, fields.get("files", list))
        files = [(file.get("name", str), b64decode(file.get("data", str), validate=True)) for file in sent]
    except ValueError:
        raise GrowError("Send each file's 'data' in base64.") from None
    restored = restore(store, files)
    keys = [_news(store, each) for each in restored.keys]
    return {"keys": keys, "problems": restored.problems, "notes": restored.notes}


def _news(store: KeyStore, imported: Imported) -> Reply:
    return {
        "name": imported.key.name,
        "default": imported.key.name == store.default(),
        "outcome": imported.outcome,
        "messages": imported.messages,
        "pictures": imported.pictures,
    }


def history(fields: Fields) -> bytes:
    """All but the secret. It counts as a backup only once `saved` confirms it."""
    key, file, routine = named_key(fields), BytesIO(), fields.get("routine", bool, False)
    backup = write_backup(key_store(), key.name, file, secret=False, history=not routine)
    if (
        backup.left_out and not backup.last_change and unsaved(key).pictures
    ):  # too much is new for a small one
        backup = write_backup(key_store(), key.name, file := BytesIO(), secret=False, history=True)
    _offered[key.fingerprint] = backup
    return file.getvalue()


def saved(fields: Fields) -> Reply:
    """The user has the key's file, the latest download, both, or a copy of all the folder."""
    key, part = named_key(fields), fields.get("part", str)
    if part not in ("key", "history", "both", "all"):
        raise GrowError("The 'part' is 'key', 'history', 'both' or 'all'.")
    if part in ("history", "both"):
        if (backup := _offered.get(key.fingerprint)) is None:
            raise GrowError("ComfyUI has restarted since that download. Download the backup again.")
        note_saved(key, backup)
    if part in ("key", "both"):
        note_facts(key, secret=True)
    if part == "all":
        note_folder_copied(key)
    return {}


def set_credit(fields: Fields) -> Reply:
    creator, copyright, link = (fields.get(name, str, "") for name in ("creator", "copyright", "link"))
    credit = Credit(creator, copyright, link, fields.get("ai_label", bool, False))
    named_key(fields).set_credit(credit)
    return vars(credit)


def repair_key(fields: Fields) -> Reply:
    return {"notes": repair(named_key(fields))}


def forget_message(fields: Fields) -> Reply:
    """It only says what would be lost, unless that is confirmed."""
    key, confirmed = named_key(fields), fields.get("confirmed", bool, False)
    plan = plan_forgetting(key, fields.get("message", str))
    if confirmed:
        _require_idle()
        forget(key, plan)
    return {"warning": plan.warning, "pictures": len(plan.ids), "forgotten": confirmed}


def rename(fields: Fields) -> Reply:
    new_name = check_name(fields.get("new_name", str))
    _require_idle()
    key_store().rename(check_name(fields.get("name", str)), new_name)
    return {"name": new_name}


def make_default(fields: Fields) -> Reply:
    _require_idle()
    key_store().make_default(named_key(fields).name)
    return {}


def _require_idle() -> None:
    """A queued run names its key, and one under way counts on its message being in the ledger."""
    if PromptServer.instance.prompt_queue.get_tasks_remaining():
        raise GrowError("A run may be using this key. Try again when the queue is empty.")


def describe_message(fields: Fields) -> Reply:
    """`known` is whether the named key has marked this message before, and `own` whether as the user's."""
    message, entry = check_message(fields.get("message", str)), None
    name = fields.get("name", str, DEFAULT_NAME)
    with suppress(GrowError):  # `describe_key` says what is wrong with the key
        key = key_store().load(name)
        entry = key.ledger.find(to_word(key, message))
    return {"whole": travels_whole(message), "known": entry is not None, "own": bool(entry and entry.own)}
