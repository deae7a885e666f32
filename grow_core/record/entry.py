"""One entry of the record of pictures, and its line in an export."""

import hashlib
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace

from ..disk import plain_ascii
from ..format.constants import OCTAVES, TILE

MAX_THUMBNAIL_BYTES = 3000
MAX_NAME_BYTES = 255
MAX_PROMPT_BYTES = 800
_MAX_SKETCH_BYTES = 1024
_BLOBS = ("sketch", "thumbnail")
_LINE = re.compile(rb"^ *picture ([0-9a-f]{16}) (\{.*\})", re.MULTILINE)


@dataclass(frozen=True)
class Recorded:
    """The fields are the columns in docs/format.md. Values outside their limits raise ValueError."""

    id: str
    word: int  # `key.ledger.find(word)` has the message
    time: str  # ISO 8601, UTC
    width: int
    height: int
    octave: int
    shift_x: int
    shift_y: int
    pixels_sha256: str
    sketch: bytes = field(repr=False)
    thumbnail: bytes = field(repr=False)  # WebP
    name: str | None = None
    sha256: str | None = None  # of the file
    prompt: str | None = None
    seed: int | None = None
    # A clip is kept as a frame a second, and listed as the first of them.
    clip: str | None = None  # of the others: the first one's id
    moment: int | None = None  # the frame's time, in milliseconds
    length: int | None = None  # the clip's

    def __post_init__(self) -> None:
        patterns = (
            (self.id, "[0-9a-f]{16}"),
            (self.time, r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"),
            (self.pixels_sha256, "[0-9a-f]{64}"),
            (self.clip or "", "([0-9a-f]{16})?"),
            (self.sha256 or "", "([0-9a-f]{64})?"),
        )
        spans = (
            (self.word, 0, 2**64 - 1),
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
            (len((self.name or "").encode()), 0, MAX_NAME_BYTES),
            (len((self.prompt or "").encode()), 0, MAX_PROMPT_BYTES),
        )
        if not (
            all(re.fullmatch(pattern, text) for text, pattern in patterns)
            and all(type(value) is int and least <= value <= most for value, least, most in spans)
        ):
            raise ValueError("A field of this entry is outside its limits.")

    def completed_by(self, other: "Recorded") -> "Recorded":
        """With what `other` knows besides. A file's name, hash and pixels stay together."""
        newer_file = other.name is not None and self.name in (None, other.name)
        return replace(
            other if newer_file else self,
            time=min(self.time, other.time),
            prompt=other.prompt if self.prompt is None else self.prompt,
            seed=other.seed if self.seed is None else self.seed,
        )

    def line(self) -> bytes:
        blobs = {name: b64encode(getattr(self, name)).decode() for name in _BLOBS}
        text = json.dumps(vars(self) | blobs).encode()
        return b"picture %s %s\n" % (_check(text), text)


def from_lines(data: bytes) -> Iterator[Recorded]:
    """The whole entries among the lines of an export."""
    for line in _LINE.finditer(plain_ascii(data)):
        if _check(line[2]) == line[1]:
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                members = json.loads(line[2])
                members |= {name: b64decode(members[name]) for name in _BLOBS}
                yield Recorded(**{each.name: members.get(each.name) for each in fields(Recorded)})


def _check(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:16].encode()
