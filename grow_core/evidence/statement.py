"""What a time stamp says of one picture, and the Merkle tree that lets one stamp cover many.

Hashes are hexadecimal text throughout, so that a shell can follow a proof. docs/evidence.md has the format.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate, batched
from typing import Self

UNMARKED, UNKNOWN = "none", "unknown"
_HASH = "[0-9a-f]{64}"
_FIELDS = rf"{_HASH} [\w-]+ \d{{4}}-\d\d-\d\dT[\d:]{{8}}Z ({_HASH}|unknown) {_HASH} ({_HASH}|unknown|none)"


@dataclass(frozen=True)
class Statement:
    """A leaf. The message has a salt of its own, so that a page can prove the rest and withhold it."""

    salt: str
    key: str  # its fingerprint
    recorded: str
    file: str  # this and the next two are hashes
    thumbnail: str
    message: str

    def __post_init__(self) -> None:
        if not re.fullmatch(_FIELDS, " ".join(astuple(self)), re.ASCII):  # they go into shell commands
            raise ValueError("This is not a statement.")

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*(line.split()[1] for line in text.splitlines()[1:]))

    @property
    def text(self) -> str:
        return "GROW statement 1\n" + "".join(f"{name} {value}\n" for name, value in vars(self).items())


def digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def plant(leaves: Sequence[str]) -> tuple[str, Iterator[list[str]]]:
    """The root, and each leaf's path: the hashes that it is joined with on its way up."""
    levels = [leaves]
    while len(levels[-1]) > 1:  # an odd one out goes up as it is
        levels.append([_join(*pair) if len(pair) == 2 else pair[0] for pair in batched(levels[-1], 2)])

    def path(index: int) -> list[str]:
        return [row[beside] for depth, row in enumerate(levels) if (beside := index >> depth ^ 1) < len(row)]

    return levels[-1][0], map(path, range(len(leaves)))


def climb(statement: Statement, path: Iterable[str]) -> list[str]:
    """Each hash from the leaf to the root."""
    return list(accumulate(path, _join, initial=digest(statement.text)))


def _join(one: str, other: str) -> str:
    """In sorted order, so that a path needs no directions."""
    if not re.fullmatch(_HASH, other):
        raise ValueError("This is not a hash.")
    return digest(min(one, other) + max(one, other))
