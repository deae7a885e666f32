"""What to tell a user whose read gave less than one plain message."""

from ..record.work import RESEMBLES
from .result import Reading

LEAST_SIDE = 200  # pixels: under this, a picture that was marked often does not read


def advise(
    reading: Reading, size: tuple[int, int], blank: bool, tried: list[str], noun: str = "picture"
) -> str | None:
    if reading.several:
        mix = "a collage or a blend of copies" if noun == "picture" else "an edit of several copies"
        return f"The marks give different messages, so this is {mix}. See each match."
    if reading.messages:
        return None
    if any(match.fingerprint for match in reading.matches):
        return f"The {noun} holds a code for a long message. To see its words, import the key's whole backup."
    if reading.found:
        owner = _named([match.key for match in reading.matches])
        return f"The mark of {owner} is too worn to be sure of the text. Try a better copy."
    if reading.other_matches:
        return f"To see the mark in full, read with {_named([match.key for match in reading.other_matches])}."
    cause = RESEMBLES if reading.resembles else _cause(size, blank, noun)
    damage = " Your record is damaged, so it could not be searched for a likeness." * reading.record_damaged
    return f"{cause}{damage} Tried {_named(tried)}."


def _cause(size: tuple[int, int], blank: bool, noun: str) -> str:
    if blank:
        return "The picture is blank, so it cannot hold a mark."
    if size[0] * size[1] < LEAST_SIDE**2:
        return f"At {size[0]}×{size[1]} the {noun} is too small to tell. Find a larger copy."
    return f"Try the largest and least edited copy, cropped to the {noun} alone."


def _named(names: list[str]) -> str:
    *others, last = (f"'{name}'" for name in dict.fromkeys(names))
    return f"the keys {', '.join(others)} and {last}" if others else f"the key {last}"
