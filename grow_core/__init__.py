"""GROW: a keyed watermark that is grown into pictures while they are generated.

Names load on first use: torch takes seconds to import, and `--help` and the keys need none of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "errors": ("GrowError", "TooPlainError"),
    "keys.key": ("Key",),
    "keys.keystore": ("KeyStore",),
    "embed.picture": ("Marked", "mark_picture"),
    "delivery.marked_file": ("MarkedFile", "save_marked"),
    "media.pictures": ("open_picture", "save_picture"),
    "record.recording": ("Origin", "record_picture"),
    "evidence.page": ("evidence_page",),
    "record.work": ("Work",),
    "reading.pipeline": ("read_picture", "read_through_vae"),
    "reading.result": ("Match", "Reading"),
    "media.clips": ("open_clip",),
    "clips.marked_clip": ("MarkedClip", "mark_frames", "save_marked_clip"),
    "signal.clip": ("Frames",),
    "clips.reading": ("read_clip",),
    "clips.result": ("ClipMatch", "ClipReading"),
    "embed.mark": ("Mark", "make_mark"),
}

if TYPE_CHECKING:
    from .clips.marked_clip import MarkedClip, mark_frames, save_marked_clip
    from .clips.reading import read_clip
    from .clips.result import ClipMatch, ClipReading
    from .delivery.marked_file import MarkedFile, save_marked
    from .embed.mark import Mark, make_mark
    from .embed.picture import Marked, mark_picture
    from .errors import GrowError, TooPlainError
    from .evidence.page import evidence_page
    from .keys.key import Key
    from .keys.keystore import KeyStore
    from .media.clips import open_clip
    from .media.pictures import open_picture, save_picture
    from .reading.pipeline import read_picture, read_through_vae
    from .reading.result import Match, Reading
    from .record.recording import Origin, record_picture
    from .record.work import Work
    from .signal.clip import Frames
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


__all__ = [
    "ClipMatch",
    "ClipReading",
    "Frames",
    "GrowError",
    "Key",
    "KeyStore",
    "Mark",
    "Marked",
    "MarkedClip",
    "MarkedFile",
    "Match",
    "Origin",
    "Reading",
    "TooPlainError",
    "Work",
    "evidence_page",
    "make_mark",
    "mark_frames",
    "mark_picture",
    "open_clip",
    "open_picture",
    "read_clip",
    "read_picture",
    "read_through_vae",
    "record_picture",
    "save_marked",
    "save_marked_clip",
    "save_picture",
]
