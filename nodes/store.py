"""The host's key store, and the value that stands for a key in a graph."""

import secrets
from dataclasses import dataclass
from typing import Any

import folder_paths

from ..grow_core import GrowError, Key, KeyStore, Mark, make_mark
from ..grow_core.keys import DEFAULT_NAME, key_name, normalise, to_word
from .notices import Notice, Say

# The latest mark of each key. If its ledger loses that message, cached pictures must be marked afresh.
_latest: dict[str, Mark] = {}


def key_store() -> KeyStore:
    """In the system user directory, which no route serves and which outlives the pack."""
    return KeyStore(folder_paths.get_system_user_directory("grow"))


@dataclass(frozen=True)
class KeyChoice:
    """What the key socket carries. It holds no secret, so the host may print or cache it."""

    name: str
    message: str

    def load(self) -> Key:
        """For reading: writes nothing, and fails if the key is missing."""
        return key_store().load(self.name)

    def peek(self) -> Mark | None:
        """For measuring: writes nothing, and is None until the key is made."""
        if not key_store().has(self.name):
            return None
        key = self.load()
        return Mark(key, self.message, to_word(key, self.message))

    def key(self, say: Say) -> Key:
        """For marking: makes the default key if need be."""
        key, made = key_store().load_for_marking(self.name)
        if made:
            say(Notice("warning", _backup_advice(key)))
        return key

    def mark(self, say: Say, recipient: bool = False) -> Mark:
        """Likewise, and records the message."""
        key = self.key(say)
        _latest[key.name] = mark = make_mark(key, self.message, recipient=recipient)
        return mark


def check_name(typed: str) -> str:
    key_store().refuse_secret(typed)
    return key_name(typed)


def check_message(typed: str) -> str:
    key_store().refuse_secret(typed)
    return normalise(typed)


def remove_secrets(request: Any) -> Any:
    """A queued graph, without any secret.

    The host saves every widget in the PNG and the history, those of nodes that it never checks or runs too.
    """
    return key_store().without_secrets(request)


def choose(name: str, message: str) -> KeyChoice:
    """Checks both, and writes nothing. Only the default key may be missing."""
    choice = KeyChoice(check_name(name), check_message(message))
    if choice.name != DEFAULT_NAME or key_store().has(DEFAULT_NAME):
        choice.load()
    return choice


def key_version(name: str | None) -> str:
    """For the host's cache: changes when the key does, or any key if the name is not yet known.

    It is saved in every PNG, so it is Python's hash of a public value, which is salted for each process.
    """
    store = key_store()
    try:
        keys = [store.load(each) for each in (store.names() if name is None else [name])]
        if keys and all(map(_ledger_intact, keys)):
            return str(hash(tuple(key.fingerprint for key in keys)))
    except GrowError:
        pass  # the node reports it when it runs
    return secrets.token_hex(8)


def ledgers_version() -> str:
    """For the host's cache: changes when any ledger or record does."""
    return str(hash(key_store().version()))


def _ledger_intact(key: Key) -> bool:
    mark = _latest.get(key.name)
    return mark is None or mark.key != key or key.ledger.find(mark.word) is not None


def _backup_advice(key: Key) -> str:
    return (
        f"Made your key '{key.name}' ({key.fingerprint}). Back it up: the GROW sidebar shows how, "
        f"or keep a private copy of the folder {key.folder}. Your marks cannot be read without it."
    )
