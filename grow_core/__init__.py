"""GROW: a keyed watermark that is grown into pictures while they are generated.

The imports below are the public names. Each loads on first use, as in Scientific Python's SPEC 1: torch takes
seconds to import, and `--help` and the keys need none of it.
"""

# ruff: noqa: F401

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import carried_mark, mark_and_record, mark_picture, read_file, record_picture
    from .clips.marked_clip import MarkedClip, mark_frames, save_marked_clip, suffix_for
    from .clips.marking import check_clip
    from .clips.reading import read_clip
    from .clips.result import ClipMatch, ClipReading
    from .delivery.catalogue import Delivery, mark_files
    from .delivery.marked_file import MarkedFile, save_marked
    from .delivery.outcomes import Outcome
    from .delivery.recipients import read_recipients
    from .embed.mark import Mark, keys_beside, make_mark
    from .embed.picture import Marked, check_markable
    from .embed.verification import Verification, require, verify
    from .errors import DamagedRecordError, GrowError, TooPlainError
    from .evidence.page import evidence_page, examine
    from .evidence.report import Claim
    from .evidence.stamps import DEFAULT_AUTHORITY, stamp_record
    from .evidence.verify import NotVerifiedError, verify_page
    from .keys.key import Key
    from .keys.keystore import KeyStore
    from .media.clips import open_clip
    from .media.pictures import open_picture
    from .reading.pipeline import read_any, read_picture, read_through_vae, unreadable
    from .reading.result import Match, Reading
    from .record.database import Record
    from .record.entry import Recorded
    from .record.recording import Origin, record_unmarked
    from .record.work import Work
    from .signal.clip import Frames
else:  # hidden from type checkers, which would otherwise accept any name
    _HOMES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
