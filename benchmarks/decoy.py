"""The hardest case for the p-value: a key that shares all but its scrambling with the one that marked."""

from grow_core import Key

_OWN = ("payload/scramble", "key/identity")


class Decoy(Key):
    """Its pilot locks and its carriers ring on the other key's pictures, yet it has marked none of them."""

    __slots__ = ("_salt",)

    def __init__(self, secret: bytes, salt: str) -> None:
        self._salt = salt
        super().__init__("decoy", secret)

    def stream(self, label: str, size: int) -> bytes:
        return super().stream(f"{label}/{self._salt}" if label in _OWN else label, size)
