"""Whom a key's pictures credit. It is one line, the same in the key's folder and in a backup."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from ..disk import checked_line, checked_lines
from ..errors import GrowError

CREDIT_FILE = "credit.txt"
MAX_CHARACTERS = 250


@dataclass(frozen=True)
class Credit:
    """False while it holds nothing."""

    creator: str = ""
    copyright: str = ""
    link: str = ""  # to get in touch, or to the licence
    ai_label: bool = False  # whether files say that they were made with generative AI

    def __post_init__(self) -> None:
        for name in ("creator", "copyright", "link"):
            text = " ".join(unicodedata.normalize("NFC", getattr(self, name)).split())
            if len(text) > MAX_CHARACTERS:
                raise GrowError(f"The {name} has over {MAX_CHARACTERS} characters. Shorten it.")
            if any(unicodedata.category(each) in ("Cc", "Cs") or each in "\ufffe\uffff" for each in text):
                raise GrowError(f"The {name} holds a broken or invisible character. Retype it.")
            object.__setattr__(self, name, text)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def credit_line(fingerprint: str, when: int, credit: Credit) -> bytes:
    return checked_line("credit", {"key": fingerprint, "set": when, "credit": vars(credit)})


def latest_credit(data: bytes, fingerprint: str) -> tuple[int, Credit] | None:
    """Among the lines of `data` that are this key's, with when it was set."""
    found = {}
    for line in checked_lines("credit", data):
        with suppress(KeyError, TypeError, ValueError, GrowError):
            if line["key"] == fingerprint:
                found[int(line["set"])] = Credit(**line["credit"])
    return max(found.items(), default=None)
