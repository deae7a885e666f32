"""Keeps a pasted secret out of text that is saved or shown. No error raised here quotes the text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..errors import GrowError
from ..format.secret import Secret
from .keyfile import SECRET_BYTES
from .keyring import load_all
from .keystore import KeyStore

REMOVED = "(GROW removed a key's secret from here)"

_DIGITS = 2 * SECRET_BYTES
_HEX = f"[0-9a-f]{{{_DIGITS}}}"
_KEY_FILE = re.compile(
    rf"grow-key\d{{1,9}}secret[0-9a-f]{{8}}|^secret{_HEX}|check(?<={_HEX}check)[0-9a-f]{{16}}"
)


class PastedSecretError(GrowError):
    def __init__(self) -> None:
        super().__init__(
            "A key's secret was pasted where a message or a key's name belongs. It would be shared with your "
            "pictures, so it is refused. Type a name or handle instead. To use a key file, import it."
        )


def holds_secret(text: str, secrets: Iterable[Secret]) -> bool:
    """Whether `text` holds any key's file, or one of `secrets` bare. Other hex may well be a hash."""
    squeezed = "".join(text.lower().split())  # a paste may join, wrap or indent the lines
    if _KEY_FILE.search(squeezed):
        return True
    candidates = {
        Secret(bytes.fromhex(run[start : start + _DIGITS]))
        for run in re.findall(f"{_HEX}[0-9a-f]*", squeezed)
        for start in range(min(len(run) - _DIGITS, _DIGITS) + 1)  # a word before it may end in a to f
    }
    return bool(candidates) and any(one.same_secret(other) for one in secrets for other in candidates)


def refuse_secret(text: str, secrets: Iterable[Secret]) -> None:
    if REMOVED in text or holds_secret(text, secrets):
        raise PastedSecretError


def secrets_in(store: KeyStore) -> Iterator[Secret]:
    """Those that load. Nothing is read until the first is asked for."""
    with suppress(GrowError):
        yield from load_all(store)[0]
