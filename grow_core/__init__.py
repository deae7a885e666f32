"""GROW: a keyed watermark that is grown into pictures while they are generated.

Names load on first use: torch takes seconds to import, and `--help` and the keys need none of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "errors": ("GrowError", "TooPlainError"),
    "store.key": ("Key",),
    "store.keystore": ("KeyStore",),
    "embed.picture": ("Marked", "mark_picture"),
    "files.marked_file": ("MarkedFile", "save_marked"),
    "files.pictures": ("open_picture", "save_picture"),
    "files.recording": ("Origin", "record_picture"),
    "files.evidence": ("evidence_page",),
    "detect.work": ("Work",),
    "detect.pipeline": ("read_picture", "read_through_vae"),
    "detect.result": ("Match", "Reading"),
    "files.clips": ("open_clip",),
    "files.marked_clip": ("MarkedClip", "mark_frames", "save_marked_clip"),
    "signal.clip": ("Frames",),
    "detect.clip": ("read_clip",),
    "detect.clip_result": ("ClipMatch", "ClipReading"),
    "embed.mark": ("Mark", "make_mark"),
}

if TYPE_CHECKING:
    from .detect.clip import read_clip
    from .detect.clip_result import ClipMatch, ClipReading
    from .detect.pipeline import read_picture, read_through_vae
    from .detect.result import Match, Reading
    from .detect.work import Work
    from .embed.mark import Mark, make_mark
    from .embed.picture import Marked, mark_picture
    from .errors import GrowError, TooPlainError
    from .files.clips import open_clip
    from .files.evidence import evidence_page
    from .files.marked_clip import MarkedClip, mark_frames, save_marked_clip
    from .files.marked_file import MarkedFile, save_marked
    from .files.pictures import open_picture, save_picture
    from .files.recording import Origin, record_picture
    from .signal.clip import Frames
    from .store.key import Key
    from .store.keystore import KeyStore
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
