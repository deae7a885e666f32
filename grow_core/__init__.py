"""GROW: a keyed watermark that is grown into pictures while they are generated.

Names load on first use: torch takes seconds to import, and `--help` and the keys need none of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "errors": ("GrowError", "TooPlainError"),
    "families": ("Family", "family_for"),
    "guidance": ("Guide", "Margin", "Settings", "measure"),
    "keys": ("Key",),
    "keystore": ("KeyStore",),
    "mark": ("Marked", "mark_picture"),
    "marked_file": ("MarkedFile", "save_marked"),
    "pictures": ("open_picture", "save_picture"),
    "read": ("read_picture", "read_through_vae"),
    "reading": ("Match", "Reading"),
    "writer": ("Mark", "make_mark"),
}

if TYPE_CHECKING:
    from .errors import GrowError, TooPlainError
    from .families import Family, family_for
    from .guidance import Guide, Margin, Settings, measure
    from .keys import Key
    from .keystore import KeyStore
    from .mark import Marked, mark_picture
    from .marked_file import MarkedFile, save_marked
    from .pictures import open_picture, save_picture
    from .read import read_picture, read_through_vae
    from .reading import Match, Reading
    from .writer import Mark, make_mark
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


__all__ = [
    "Family",
    "GrowError",
    "Guide",
    "Key",
    "KeyStore",
    "Margin",
    "Mark",
    "Marked",
    "MarkedFile",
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
    "read_through_vae",
    "save_marked",
    "save_picture",
]
