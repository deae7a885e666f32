"""A key, and the one derivation that everything keyed comes from."""

import hashlib
from pathlib import Path
from typing import NoReturn

from .ledger import Ledger

FORMAT = 1


class Key:
    """A named secret, frozen and hashable. Without a folder, its ledger lives in memory.

    Hosts print, copy and serialise whatever passes between nodes, so the secret is kept in no
    attribute: it is absorbed into a hash state, which can be neither shown nor pickled.
    """

    __slots__ = ("_folder", "_identity", "_ledger", "_name", "_state")

    def __init__(self, name: str, secret: bytes, folder: Path | None = None) -> None:
        self._name = name
        self._folder = folder
        self._state = hashlib.shake_256(b"GROW/%d/%d/" % (FORMAT, len(secret)) + secret)
        self._identity = self.stream("key/identity", 32)
        self._ledger = Ledger(self)

    @property
    def name(self) -> str:
        return self._name

    @property
    def folder(self) -> Path | None:
        return self._folder

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    @property
    def fingerprint(self) -> str:
        """A public label for the secret, such as `3f9a-07c2-b1de`."""
        return self._identity[:6].hex("-", 2)

    def stream(self, label: str, size: int) -> bytes:
        """The first `size` bytes of the keyed stream `label`. Different labels are independent."""
        state = self._state.copy()
        state.update(label.encode())
        return state.digest(size)

    def same_secret(self, other: "Key") -> bool:
        return self._identity == other._identity

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Key)
            and self.same_secret(other)
            and (self.name, self.folder) == (other.name, other.folder)
        )

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"Key({self.name!r}, fingerprint={self.fingerprint})"

    def __copy__(self) -> "Key":
        return self

    def __deepcopy__(self, memo: object) -> "Key":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("A key cannot be pickled. Pass its name, and load it from the KeyStore.")
