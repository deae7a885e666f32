"""Keys on disk: one folder a key, holding its secret and its ledger."""

import re
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import GrowError
from .disk import append_lines, make_private_folder, sync_folder
from .key import Key
from .keyfile import KEY_FILE, SECRET_BYTES, decode_secret, encode_secret

DEFAULT_NAME = "default"
MAX_NAME_LENGTH = 40  # shorter than a secret, so that one pasted by mistake is refused and not echoed
_NAME = re.compile(rf"[a-z0-9][a-z0-9_-]{{0,{MAX_NAME_LENGTH - 1}}}")
_DRAFT = ".new-"
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


class KeyExistsError(GrowError):
    """The name is taken."""


def is_key_name(name: str) -> bool:
    """Whether a lower-case name is a safe folder name on every platform."""
    return bool(_NAME.fullmatch(name)) and not _WINDOWS_DEVICE.fullmatch(name)


def key_name(typed: str) -> str:
    """The name as it is stored. Letter case and outer spaces do not count."""
    name = typed.strip().lower()
    if not is_key_name(name):
        raise GrowError(
            f"A key name has 1 to {MAX_NAME_LENGTH} letters (a-z), digits, '-' or '_', starts with a letter "
            "or digit, and is not one that Windows reserves, such as 'con'. Try 'default' or 'my-studio'."
        )
    return name


class KeyStore:
    """The keys under `root`. Nothing here overwrites or deletes one, and loading writes nothing."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()

    def names(self) -> list[str]:
        """Every key's name, damaged ones included."""
        return sorted(self._folders())

    def load(self, name: str) -> Key:
        name = key_name(name)
        folder = self._folder(name)
        return Key(name, _read_secret(folder), folder)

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
        try:
            _publish(self.root / name, secret)
        except OSError as error:
            self._require_free(name)  # another process may have got there first
            raise GrowError(
                f"Cannot write the key '{name}' in {self.root}: {error.strerror}. "
                "Check that the disk has room and the folder is writable, then try again."
            ) from error
        return self.load(name)

    def key_file(self, name: str) -> bytes:
        """The text of a key's file, secret included: for backups only."""
        return encode_secret(_read_secret(self._folder(key_name(name))))

    def _require_free(self, name: str) -> None:
        if name in self._folders():
            raise KeyExistsError(f"The key '{name}' exists, and is never overwritten. Pick another name.")

    def _folder(self, name: str) -> Path:
        folders = self._folders()
        if name in folders:
            return folders[name]
        choice = (
            f"pick one of your own ({', '.join(sorted(folders))})"
            if folders
            else f"use '{DEFAULT_NAME}', which is made the first time you mark a picture"
        )
        raise GrowError(
            f"There is no key named '{name}' in {self.root}. A shared workflow names its author's key, "
            f"but never carries it: {choice}. If the key is yours, import its backup; to make a new one, "
            f"use the GROW Key node or `grow-watermark key new {name}`."
        )

    def _folders(self) -> dict[str, Path]:
        """Folders by key name. One copied in by hand may be in any letter case; lower case sorts last."""
        try:
            # A folder that has lost its key file counts: a new key in its place would hide the loss.
            paths = sorted(self.root.iterdir())
            return {p.name.lower(): p for p in paths if is_key_name(p.name.lower()) and p.is_dir()}
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise GrowError(f"Cannot list the keys in {self.root}: {error.strerror}.") from error


def _read_secret(folder: Path) -> bytes:
    path = folder / KEY_FILE
    try:
        return decode_secret(path.read_bytes())
    except (OSError, GrowError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise GrowError(
            f"Cannot use the key file {path}: {reason}. Restore it from your backup, or use another key. "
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
