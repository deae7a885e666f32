"""A key: a secret with a name, a ledger of messages and a record of pictures."""

from pathlib import Path

from ..format.secret import Secret
from ..record.database import Record
from .ledger import Ledger


class Key(Secret):
    """Without a folder, its ledger and record live in memory."""

    __slots__ = ("_folder", "_ledger", "_name", "_record")

    def __init__(self, name: str, secret: bytes, folder: Path | None = None) -> None:
        super().__init__(secret)
        self._name = name
        self._folder = folder
        self._ledger = Ledger(self, folder)
        self._record = Record(folder)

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
    def record(self) -> Record:
        return self._record

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Key)
            and self.same_secret(other)
            and (self.name, self.folder) == (other.name, other.folder)
        )

    __hash__ = Secret.__hash__

    def __repr__(self) -> str:
        return f"Key({self.name!r}, fingerprint={self.fingerprint})"
