"""What the record holds: entries, the files that they were saved as, and their time stamps."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..format.constants import OCTAVES, TILE

MAX_THUMBNAIL_BYTES = 3000
MAX_NAME_BYTES = 255
MAX_PROMPT_BYTES = 800
_MAX_SKETCH_BYTES = 1024
_MAX_SETTINGS_BYTES = 2000
_TIME, _HASH = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[0-9a-f]{64}"
MALFORMED = (ValueError, TypeError, KeyError, AttributeError)  # what `from_members` raises


@dataclass(frozen=True)
class File:
    """A file that holds an entry's picture."""

    name: str | None
    sha256: str | None
    source_sha256: str | None
    settings: str | None

    def __post_init__(self) -> None:
        spans = (_size(self.name), 0, MAX_NAME_BYTES), (_size(self.settings), 0, _MAX_SETTINGS_BYTES)
        _require([(each, _HASH) for each in (self.sha256, self.source_sha256) if each], spans)


@dataclass(frozen=True)
class Stamp:
    """An authority's reply over one Merkle root."""

    root: str
    time: str  # as the reply gives it: ISO 8601, UTC
    signer: str
    reply: bytes = field(repr=False)

    def __post_init__(self) -> None:
        spans = (len(self.signer), 0, 500), (len(self.reply), 1, 1 << 16)
        _require([(self.root, _HASH), (self.time, _TIME)], spans)


@dataclass(frozen=True)
class Proof:
    """Ties an entry to a stamp. It keeps the hash and thumbnail as stamped, since an entry's can change."""

    root: str
    sha256: str | None
    thumbnail: bytes = field(repr=False)
    statement: str
    salt: bytes = field(repr=False)
    path: bytes = field(repr=False)

    def __post_init__(self) -> None:
        spans = (_size(self.statement), 1, 2048), (len(self.salt), 1, 64), (len(self.path), 0, 2048)
        _require([(self.root, _HASH), (self.sha256 or "", f"({_HASH})?")], spans)


@dataclass(frozen=True)
class Recorded:
    """The fields are the columns in docs/format.md. Values outside their limits raise ValueError."""

    id: str
    word: int | None  # `key.ledger.find(word)` has the message. None if it is not marked
    time: str  # ISO 8601, UTC
    width: int
    height: int
    octave: int
    shift_x: int
    shift_y: int
    pixels_sha256: str
    thumbnail: bytes = field(repr=False)  # WebP
    sketch: bytes = field(default=b"", repr=False)
    name: str | None = None
    sha256: str | None = None  # of the file
    prompt: str | None = None
    seed: int | None = None
    # A clip is kept as a frame a second, and listed as the first of them.
    clip: str | None = None  # of the others: the first one's id
    moment: int | None = None  # the frame's time, in milliseconds
    length: int | None = None  # the clip's
    source_sha256: str | None = None  # of the file that this one is a marked copy of
    settings: str | None = None  # with which that copy was made
    title: str | None = None  # stands in for the name until that is known
    grown: bool = False  # by the sampler
    base_sha256: str | None = None  # of the pixels that were given to be marked
    other_files: tuple[File, ...] = ()
    proofs: tuple[Proof, ...] = ()

    def __post_init__(self) -> None:
        patterns = (
            (self.id, "[0-9a-f]{16}"),
            (self.time, _TIME),
            (self.pixels_sha256, _HASH),
            (self.base_sha256 or "", f"({_HASH})?"),
            (self.clip or "", "([0-9a-f]{16})?"),
        )
        spans = (
            (self.word or 0, 0, 2**64 - 1),
            (self.seed or 0, -(2**64), 2**64),
            (self.moment or 0, 0, 2**40),
            (self.length or 0, 0, 2**40),
            (self.width, 1, 2**24),
            (self.height, 1, 2**24),
            (self.octave, 0, OCTAVES - 1),
            (self.shift_x, 0, TILE - 1),
            (self.shift_y, 0, TILE - 1),
            (len(self.sketch), 0, _MAX_SKETCH_BYTES),
            (len(self.thumbnail), 1, MAX_THUMBNAIL_BYTES),
            (_size(self.file.name), 0, MAX_NAME_BYTES),
            (_size(self.title), 0, MAX_NAME_BYTES),
            (_size(self.prompt), 0, MAX_PROMPT_BYTES),
        )
        _require(patterns, spans)

    @property
    def label(self) -> str:
        """For its owner. A title is as private as the prompt."""
        kind = "picture" if self.length is None else "clip"
        return self.name or self.title or f"{self.width}×{self.height} {kind} of {self.time[:10]}"

    @property
    def file(self) -> File:
        return File(self.name, self.sha256, self.source_sha256, self.settings)

    @property
    def files(self) -> list[File]:
        """All whose hash is known."""
        return [file for file in (self.file, *self.other_files) if file.sha256]

    def as_file(self, file: File) -> "Recorded":
        return replace(self, **vars(file))

    @property
    def stamped(self) -> bool:
        """Whether a stamp covers the file that it now names."""
        return any(proof.sha256 == self.sha256 for proof in self.proofs)

    def completed_by(self, other: "Recorded") -> "Recorded":
        """With what `other` knows besides. A file's name, hash and pixels stay together."""
        if other.sha256 is None:
            newer = bool(other.name) and not (self.name or self.sha256)
        else:
            replaced = any(file.sha256 == other.sha256 for file in self.other_files)
            newer = (self.sha256 is None or self.name in (None, other.name)) and not replaced
        main, both = other if newer else self, self.files + other.files
        sourced = {file.sha256 for file in both if file.source_sha256}
        files: dict[File, File] = {}  # two sources can give the same bytes, but a name makes no difference
        for file in (*main.files, *both):
            if file.source_sha256 or file.sha256 not in sourced:
                files.setdefault(replace(file, name=None), file)
        file = next((files.pop(key) for key in list(files) if key.sha256 == main.sha256), main.file)
        return replace(
            main.as_file(replace(file, name=main.name or self.name)),
            other_files=tuple(files.values()),
            base_sha256=main.base_sha256 or self.base_sha256 or other.base_sha256,
            time=min(self.time, other.time),
            prompt=self.prompt or other.prompt,
            seed=other.seed if self.seed is None else self.seed,
            title=self.title or other.title,
            grown=self.grown or other.grown,
            proofs=tuple(dict.fromkeys(self.proofs + other.proofs)),
        )

    def cleaned(self, without_secrets: Callable[[str], str]) -> "Recorded":
        def clean(text: str | None, most: int = MAX_NAME_BYTES) -> str | None:
            if text and _size(text) == most:  # it may have been cut in the middle of a secret
                text = re.sub(r"(?i)(?:[0-9a-f]\s*){16,63}$", "", without_secrets(text))
            return text and cut(without_secrets(text), most)

        changes: dict[str, Any] = {
            "name": clean(self.name),
            "title": clean(self.title),
            "prompt": clean(self.prompt, MAX_PROMPT_BYTES),
            "other_files": tuple(replace(file, name=clean(file.name)) for file in self.other_files),
        }
        return self if vars(self) | changes == vars(self) else replace(self, **changes)

    def members(self) -> dict[str, Any]:
        """As plain values. A proof's thumbnail is left out while it is the entry's."""
        proofs = [
            vars(each) | {"thumbnail": b""} if each.thumbnail == self.thumbnail else vars(each)
            for each in self.proofs
        ]
        return vars(self) | {"proofs": proofs, "other_files": [vars(file) for file in self.other_files]}


def entry_from(members: dict[str, Any]) -> Recorded:
    """Undoes `members`. Those that an earlier format lacks may be missing."""
    thumbnail = members["thumbnail"]
    proofs = (each | {"thumbnail": each["thumbnail"] or thumbnail} for each in members.get("proofs") or ())
    parts = {
        "grown": bool(members.get("grown")),
        "proofs": tuple(from_members(Proof, each) for each in proofs),
        "other_files": tuple(from_members(File, each) for each in members.get("other_files") or ()),
    }
    return from_members(Recorded, members | parts)


def from_members[Kind: (File, Stamp, Proof, Recorded)](kind: type[Kind], members: dict[str, Any]) -> Kind:
    """Bytes may be in Base64."""
    values: dict[str, Any] = {}
    for each in fields(kind):
        value: Any = members.get(each.name)
        values[each.name] = b64decode(value) if each.type is bytes and type(value) is not bytes else value
    return kind(**values)


def cut(text: str | None, most: int) -> str | None:
    """To at most so many bytes."""
    return text.encode(errors="replace")[:most].decode(errors="ignore") if text else None


def _size(text: str | None) -> int:
    return 0 if text is None else len(text.encode())


def _require(patterns: Iterable[tuple[str, str]], spans: Iterable[tuple[int, int, int]]) -> None:
    if not (
        all(re.fullmatch(pattern, text) for text, pattern in patterns)
        and all(type(value) is int and least <= value <= most for value, least, most in spans)
    ):
        raise ValueError("A field of this entry is outside its limits.")
