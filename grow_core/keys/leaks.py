"""Keeps a pasted secret out of text that is saved or shown. No error raised here quotes the text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import GrowError
from ..format.secret import Secret
from .keyfile import SECRET_BYTES, secret_in

REMOVED = "(GROW removed a key's secret from here)"

_DIGITS = 2 * SECRET_BYTES
_GAP = r"\s|\\+[nrt]"  # a paste may join, wrap or indent the lines, and JSON escapes them
_HEX, _CHECK = f"[0-9a-f]{{{_DIGITS}}}", "check[0-9a-f]{16}"
_KEY_FILE = re.compile(
    rf"(?:grow-key\d{{1,9}}secret(?:{_HEX}|[0-9a-f]{{8,}})|^secret{_HEX}|{_HEX}(?={_CHECK}))(?:{_CHECK})?",
    re.I,
)
_RUN = re.compile(f"{_HEX}[0-9a-f]*", re.I)
_EDGE = 256  # digits. A longer run is data of some kind, and only its ends are searched


class PastedSecretError(GrowError):
    def __init__(self) -> None:
        super().__init__(
            "A key's secret was pasted where other text belongs. It would be shared with your "
            "pictures, so it is refused. Type a name or handle instead. To use a key file, import it."
        )


class Guard:
    """Knows any key's file, and the bare secrets of its own keys. Other hex may well be a hash."""

    __slots__ = ()

    def secrets(self) -> list[Secret]:
        raise NotImplementedError

    def without_secrets(self, value: Any) -> Any:
        """A copy of a text, or of any JSON such as a graph."""
        if isinstance(value, dict):
            return {self.without_secrets(name): self.without_secrets(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.without_secrets(each) for each in value]
        if not isinstance(value, str):
            return value
        squeezed = re.sub(_GAP, "", value)
        if spans := [match.span() for match in _KEY_FILE.finditer(squeezed)]:
            return self.without_secrets(_excised(value, spans))
        return _excised(value, spans) if (spans := list(self._bare(squeezed))) else value

    def refuse_secret(self, text: str) -> None:
        if REMOVED in self.without_secrets(text):
            raise PastedSecretError

    def _bare(self, text: str) -> Iterator[tuple[int, int]]:
        runs = list(_RUN.finditer(text))
        secrets = self.secrets() if runs else []
        for run in runs:
            starts = range(run.start(), run.end() - _DIGITS + 1)  # a word beside it may end in a to f
            for start in sorted({*starts[:_EDGE], *starts[-_EDGE:]}):
                if any(map(Secret(bytes.fromhex(text[start : start + _DIGITS])).same_secret, secrets)):
                    yield start, start + _DIGITS


def secrets_under(root: Path) -> list[Secret]:
    """Of the keys that open."""
    with suppress(OSError):
        return [secret for folder in root.iterdir() if (secret := secret_in(folder))]
    return []


def _excised(text: str, spans: list[tuple[int, int]]) -> str:
    """`spans` count only what lies between the gaps."""
    places = [match.start() for match in re.finditer(f"{_GAP}|(.)", text) if match[1]]
    starts = [0, *(places[stop - 1] + 1 for _, stop in spans)]
    stops = [*(places[start] for start, _ in spans), len(text)]
    return REMOVED.join(text[start:stop] for start, stop in zip(starts, stops, strict=True))
