"""Text to a 64-bit word and back: short text whole, anything else as a keyed digest."""

import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import GrowError
from .secret import Secret

MAX_CHARACTERS = 1000
_DIGESTS = 1 << 60
_ROUNDS = range(8)


@dataclass(frozen=True)
class Payload:
    """What a word holds: the text itself, or else the digest of a text in the ledger."""

    text: str | None
    digest: str | None


@dataclass(frozen=True)
class _Range:
    """Every string of up to `length` letters, numbered from `start`, shortest first."""

    start: int
    alphabet: str
    length: int

    @property
    def stop(self) -> int:
        base = len(self.alphabet)
        return self.start + (int(base ** (self.length + 1)) - 1) // (base - 1)

    def holds(self, text: str) -> bool:
        return len(text) <= self.length and all(letter in self.alphabet for letter in text)

    def value(self, text: str) -> int:
        """Bijective numeration, which has no zero digit and so keeps leading zeros."""
        number = 0
        for letter in text:
            number = number * len(self.alphabet) + self.alphabet.index(letter) + 1
        return self.start + number

    def text(self, value: int) -> str:
        number, text = value - self.start, ""
        while number:
            number, digit = divmod(number - 1, len(self.alphabet))
            text = self.alphabet[digit] + text
        return text


_NUMBERS = _Range(_DIGESTS, string.digits, 19)
_HANDLES = _Range(
    _NUMBERS.stop, string.digits + string.ascii_uppercase + string.ascii_lowercase + "@_.- #/:+&'©", 10
)
_RANGES = (_NUMBERS, _HANDLES)  # all values above these, a sixteenth of the whole, are for later formats


def normalise(text: str) -> str:
    """The one spelling of a message: NFC, without outer white space."""
    text = unicodedata.normalize("NFC", text).strip()
    if len(text) > MAX_CHARACTERS:
        raise GrowError(
            f"The message has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it."
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise GrowError("The message holds a broken character (a lone surrogate). Retype it.") from None
    return text


def travels_whole(text: str) -> bool:
    """Whether the key alone reads this message back, with no ledger."""
    text = normalise(text)
    return any(span.holds(text) for span in _RANGES)


def to_word(secret: Secret, text: str) -> int:
    """The 64 bits that a mark carries for this message."""
    return _permute(secret, _value(secret, normalise(text)), _ROUNDS)


def from_word(secret: Secret, word: int) -> Payload | None:
    """What `word` holds, or None if no message gives it."""
    value = _permute(secret, int(word), reversed(_ROUNDS))
    if value < _DIGESTS:
        return Payload(None, f"{value:015x}")
    for span in _RANGES:
        if value < span.stop:
            text = span.text(value)
            # Handles that are numbers, or have outer spaces, are never written.
            return Payload(text, None) if _value(secret, text.strip()) == value else None
    return None


def _value(secret: Secret, text: str) -> int:
    for span in _RANGES:
        if span.holds(text):
            return span.value(text)
    return int.from_bytes(secret.stream(f"payload/fingerprint/{text}", 8), "big") >> 4


def _permute(secret: Secret, value: int, rounds: Iterable[int]) -> int:
    """A Feistel network, so that neighbouring ids get unrelated words. Reversed rounds undo it."""
    left, right = divmod(value, 1 << 32)
    for index in rounds:
        mask = int.from_bytes(secret.stream(f"payload/round/{index}/{right:08x}", 4), "big")
        left, right = right, left ^ mask
    return right << 32 | left
