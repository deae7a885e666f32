"""The one derivation that everything keyed comes from."""

import hashlib
from typing import NoReturn, Self

from .constants import FORMAT


class Secret:
    """Frozen and hashable.

    Hosts print, copy and serialise whatever passes between nodes, so the bytes are kept in no
    attribute: they are absorbed into a hash state, which can be neither shown nor pickled.
    """

    __slots__ = ("_identity", "_state")

    def __init__(self, secret: bytes) -> None:
        self._state = hashlib.shake_256(b"GROW/%d/%d/" % (FORMAT, len(secret)) + secret)
        self._identity = self.stream("key/identity", 32)

    @property
    def fingerprint(self) -> str:
        """A public label for the secret, such as `3f9a-07c2-b1de`."""
        return self._identity[:6].hex("-", 2)

    def stream(self, label: str, size: int) -> bytes:
        """The first `size` bytes of the keyed stream `label`. Different labels are independent."""
        state = self._state.copy()
        state.update(label.encode())
        return state.digest(size)

    def same_secret(self, other: "Secret") -> bool:
        return self._identity == other._identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self.same_secret(other)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("A key cannot be pickled. Pass its name, and load it from the KeyStore.")
