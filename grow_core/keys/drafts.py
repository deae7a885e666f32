"""A new key's folder appears whole or not at all."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from ..disk import append_lines, make_private_folder, sync_folder
from .keyfile import KEY_FILE, encode_secret

_DRAFT = ".new-"


def publish(folder: Path, secret: bytes) -> None:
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


def clear_drafts(root: Path) -> None:
    """Remove what killed writers left. Each is renamed first, so that a live writer cannot publish half."""
    with suppress(OSError):
        for draft in list(root.glob(f"{_DRAFT}*")):
            with suppress(OSError):
                shutil.rmtree(draft.rename(_draft_in(root)))


def _draft_in(root: Path) -> Path:
    return root / f"{_DRAFT}{secrets.token_hex(8)}"
