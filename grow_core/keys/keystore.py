"""Keys on disk: one folder a key, holding its secret and its ledger."""

import re
import secrets
import shutil
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path

from ..disk import (
    append_lines,
    create_file,
    damaged_name,
    explained,
    is_folder,
    is_reserved,
    make_private_folder,
    sync_folder,
)
from ..errors import GrowError
from ..format.secret import Secret
from ..record.database import RECORD_FILE
from .key import Key
from .keyfile import KEY_FILE, SECRET_BYTES, decode_secret, encode_secret, secret_in
from .leaks import Guard, secrets_under
from .ledger import LEDGER_FILE

DEFAULT_NAME = "default"
MAX_NAME_LENGTH = 40  # shorter than a secret, so that one pasted by mistake is refused and not echoed
_NAME = re.compile(rf"[a-z0-9][a-z0-9_-]{{0,{MAX_NAME_LENGTH - 1}}}")
DEFAULT_FLAG = "is-default"  # an empty file, in the folder of a key that also answers to `default`
_DRAFT = ".new-"


class KeyExistsError(GrowError):
    """The name is taken."""


def is_key_name(name: str) -> bool:
    """Whether a lower-case name is a safe folder name on every platform."""
    return bool(_NAME.fullmatch(name)) and not is_reserved(name)


def key_name(typed: str) -> str:
    """The name as it is stored. Letter case and outer spaces do not count."""
    name = typed.strip().lower()
    if not is_key_name(name):
        raise GrowError(
            f"A key name has 1 to {MAX_NAME_LENGTH} letters (a-z), digits, '-' or '_', starts with a letter "
            "or digit, and is not one that Windows reserves, such as 'con'. Try 'default' or 'my-studio'."
        )
    return name


class KeyStore(Guard):
    """The keys under `root`. Nothing here overwrites or deletes one, and loading writes nothing."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()

    def names(self) -> list[str]:
        """Every key's name, damaged ones included."""
        return sorted(self._folders())

    def default(self) -> str | None:
        """The name of the key that `default` stands for."""
        folders = self._folders()
        if DEFAULT_NAME in folders:
            return DEFAULT_NAME
        # A folder that cannot be read may be the default's: it raises, unless another one is.
        by_doubt = sorted(folders, key=lambda name: secret_in(folders[name]) is None)
        return next((name for name in by_doubt if _is_flagged(folders[name])), None)

    def has(self, name: str) -> bool:
        return self.default() is not None if name == DEFAULT_NAME else name in self._folders()

    def folder(self, name: str) -> Path:
        """A damaged key has one too."""
        name = key_name(name)
        folder = self._folders().get((name == DEFAULT_NAME and self.default()) or name)
        if folder is None:
            raise GrowError(self._why_missing(name))
        return folder

    def load(self, name: str) -> Key:
        folder = self.folder(name)
        return Key(folder.name.lower(), _read_secret(folder), folder)

    def load_all(self) -> tuple[list[Key], list[GrowError]]:
        """The keys that open, and why the others do not: a damaged key must not hide the rest's marks."""
        keys, problems = [], []
        for name in self.names():
            try:
                keys.append(self.load(name))
            except GrowError as problem:
                problems.append(problem)
        return keys, problems

    def version(self) -> frozenset[tuple[Path, int, int]]:
        """Changes when any ledger or record does."""
        stats = {
            path: path.stat() for name in (LEDGER_FILE, RECORD_FILE) for path in self.root.glob(f"*/{name}")
        }
        return frozenset((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items())

    def secrets(self) -> list[Secret]:
        return secrets_under(self.root)

    def load_for_marking(self, name: str) -> tuple[Key, bool]:
        """The key, and whether it was made just now. Only `default` is ever made this way."""
        _clear_drafts(self.root)
        if key_name(name) == DEFAULT_NAME:
            with suppress(KeyExistsError):
                return self.create(name), True
        return self.load(name), False

    def create(self, name: str) -> Key:
        """Make a new random key."""
        return self.add(name, secrets.token_bytes(SECRET_BYTES))

    def add(self, name: str, secret: bytes) -> Key:
        """Store a secret under a free name."""
        if len(secret) != SECRET_BYTES:
            raise ValueError(f"A stored secret has {SECRET_BYTES} bytes.")
        name = key_name(name)
        self._require_free(name)
        _clear_drafts(self.root)
        with explained(f"write the key '{name}' in {self.root}"):
            try:
                _publish(self.root / name, secret)
            except OSError:
                self._require_free(name)  # another process may have got there first
                raise
        return self.load(name)

    def key_file(self, name: str) -> bytes:
        """The text of a key's file, secret included: for backups only."""
        return encode_secret(_read_secret(self.folder(name)))

    def rename(self, name: str, new_name: str) -> None:
        """The default key stays the default."""
        folder, new_name = self.folder(name), key_name(new_name)
        if new_name == folder.name.lower():
            return
        if not (new_name == DEFAULT_NAME and self.default() == folder.name.lower()):
            self._require_free(new_name)
        with _changing(folder):
            if folder.name.lower() == DEFAULT_NAME:
                self._flag_only(folder)
            folder.rename(self.root / new_name)  # which fails if a key has got there meanwhile
        sync_folder(self.root)

    def make_default(self, name: str) -> None:
        """It keeps its name. A key that is called `default` becomes `old-default`."""
        key = self.load(name)
        if key.name == DEFAULT_NAME:
            return
        with _changing(self.root):
            self._flag_only(self.folder(key.name))
            if self.default() == DEFAULT_NAME:
                self.folder(DEFAULT_NAME).rename(self.root / self.free_name(f"old-{DEFAULT_NAME}"))
        sync_folder(self.root)

    def repair(self, name: str, secret: bytes) -> Key:
        """Give a damaged key its secret again. The damaged file is kept beside the new one."""
        folder = self.folder(name)
        with suppress(GrowError):
            return self.load(name)
        with _changing(folder):
            with suppress(FileNotFoundError):
                (folder / KEY_FILE).rename(damaged_name(folder / KEY_FILE))
            create_file(folder / KEY_FILE, encode_secret(secret), private=True)
        return self.load(name)

    def free_name(self, name: str) -> str:
        """The first of `name`, `name-2`, `name-3`... that no key has."""
        suffixes = (f"-{number}" if number > 1 else "" for number in count(1))
        names = (name[: MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
        return next(each for each in names if not self.has(each))

    def _flag_only(self, folder: Path) -> None:
        append_lines(folder / DEFAULT_FLAG, b"")
        for other in set(self._folders().values()) - {folder}:
            (other / DEFAULT_FLAG).unlink(missing_ok=True)

    def _require_free(self, name: str) -> None:
        if self.has(name):
            raise KeyExistsError(f"The key '{name}' exists, and is never overwritten. Pick another name.")

    def _why_missing(self, name: str) -> str:
        own = ", ".join(self.names())
        if name == DEFAULT_NAME and own:
            return f"None of the keys in {self.root} is the default. Pick one of them ({own})."
        if name == DEFAULT_NAME:
            return (
                f"There is no key in {self.root} yet, so no mark to look for. If you marked pictures "
                "elsewhere, import that key's backup. Otherwise mark a picture first, which makes your key."
            )
        choice = f"pick one of your own ({own})" if own else f"use '{DEFAULT_NAME}'"
        return (
            f"There is no key named '{name}' in {self.root}. A shared workflow names its author's key, "
            f"but never carries it: {choice}. If the key is yours, import its backup. "
            "Your own name belongs in the message."
        )

    def _folders(self) -> dict[str, Path]:
        """Folders by key name. One copied in by hand may be in any letter case; lower case sorts last."""
        with _looking(self.root), suppress(FileNotFoundError):
            # A folder that has lost its key file counts: a new key in its place would hide the loss.
            paths = sorted(self.root.iterdir())
            return {p.name.lower(): p for p in paths if is_key_name(p.name.lower()) and is_folder(p)}
        return {}


def _is_flagged(folder: Path) -> bool:
    with _looking(folder), suppress(FileNotFoundError):
        return bool((folder / DEFAULT_FLAG).stat())
    return False


def _looking(folder: Path) -> AbstractContextManager[None]:
    return explained(f"list the keys in {folder}", "Check that you may open that folder")


def _changing(folder: Path) -> AbstractContextManager[None]:
    return explained(f"change {folder}", "Check that it is writable, and open in no program")


def _read_secret(folder: Path) -> bytes:
    path = folder / KEY_FILE
    try:
        return decode_secret(path.read_bytes())
    except (OSError, GrowError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise GrowError(
            f"Cannot use the key file {path}: {reason}. Import its backup to repair it, or use another key. "
            "It was left as it is, since the pictures it marked read with no other."
        ) from None


def _publish(folder: Path, secret: bytes) -> None:
    """Rename a finished folder into place: atomic, needs no hard links, and fails if a key is there."""
    make_private_folder(folder.parent, exist_ok=True)
    while True:
        draft = _draft_in(folder.parent)
        make_private_folder(draft)
        try:
            append_lines(draft / KEY_FILE, encode_secret(secret))
            draft.rename(folder)
            break
        except FileNotFoundError:  # another process cleared the draft away
            if draft.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    sync_folder(folder.parent)


def _clear_drafts(root: Path) -> None:
    """Remove what killed writers left. Each is renamed first, so that a live writer cannot publish half."""
    with suppress(OSError):
        for draft in list(root.glob(f"{_DRAFT}*")):
            with suppress(OSError):
                shutil.rmtree(draft.rename(_draft_in(root)))


def _draft_in(root: Path) -> Path:
    return root / f"{_DRAFT}{secrets.token_hex(8)}"
