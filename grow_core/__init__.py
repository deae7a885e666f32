"""GROW: a keyed watermark that is grown into pictures while they are generated."""

from .errors import GrowError, TooPlainError
from .families import Family, family_for
from .guidance import Guide, Margin, Settings, measure
from .keys import Key
from .keystore import KeyStore
from .mark import Marked, mark_picture
from .pictures import open_picture, save_picture
from .read import read_picture
from .reading import Match, Reading
from .writer import Mark, make_mark

__all__ = [
    "Family",
    "GrowError",
    "Guide",
    "Key",
    "KeyStore",
    "Margin",
    "Mark",
    "Marked",
    "Match",
    "Reading",
    "Settings",
    "TooPlainError",
    "family_for",
    "make_mark",
    "mark_picture",
    "measure",
    "open_picture",
    "read_picture",
    "save_picture",
]
