"""A key: a secret with a name, a ledger of messages, a record of pictures and a credit."""

import time
from pathlib import Path

from ..disk import contents, explained, replace_file
from ..errors import GrowError
from ..format.secret import Secret
from ..record.database import Record
from .credit import CREDIT_FILE, Credit, credit_line, latest_credit
from .keyfile import secret_in
from .leaks import Guard, secrets_under
from .ledger import Ledger


class Key(Secret, Guard):
    """Without a folder, all that it holds lives in memory."""

    __slots__ = ("_credit", "_folder", "_ledger", "_name", "_record")

    def __init__(self, name: str, secret: bytes, folder: Path | None = None) -> None:
        super().__init__(secret)
        self._name = name
        self._folder = folder
        self._ledger = Ledger(self)
        self._record = Record(self)
        self._credit = b""

    @property
    def name(self) -> str:
        return self._name

    @property
    def folder(self) -> Path | None:
        """Where it is now: a key that is renamed during a run must not write into another's folder."""
        folder = self._folder
        if folder is None or ((found := secret_in(folder)) and found.same_secret(self)):
            return folder
        for other in folder.parent.glob("[!.]*"):
            if (secret := secret_in(other)) and secret.same_secret(self):
                return other
        if found:
            raise GrowError(f"The key '{self.name}' has gone, and {folder} holds another. Run this again.")
        return folder

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    @property
    def record(self) -> Record:
        return self._record

    @property
    def credit(self) -> Credit:
        data = self._credit_file()
        if latest := latest_credit(data, self.fingerprint):
            return latest[1]
        if data:
            raise GrowError(
                f"The credit of the key '{self.name}' is damaged. Set it again, or import a backup."
            )
        return Credit()

    def set_credit(self, credit: Credit, when: int | None = None) -> None:
        for text in (credit.creator, credit.copyright, credit.link):
            self.refuse_secret(text)
        self._credit = credit_line(self.fingerprint, when or time.time_ns(), credit)
        if folder := self.folder:
            with explained(f"write the credit in {folder}"):
                replace_file(folder / CREDIT_FILE, self._credit, private=True)

    def credit_line(self) -> bytes:
        """As a backup holds it. Empty if none was set, or it is damaged."""
        latest = latest_credit(self._credit_file(), self.fingerprint)
        return credit_line(self.fingerprint, *latest) if latest else b""

    def _credit_file(self) -> bytes:
        if (folder := self.folder) is None:
            return self._credit
        with explained(f"read the credit in {folder}", "Check its permissions"):
            return contents(folder / CREDIT_FILE)

    def secrets(self) -> list[Secret]:
        """Its own and its neighbours'."""
        return [self, *(secrets_under(self._folder.parent) if self._folder else ())]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Key)
            and self.same_secret(other)
            and (self.name, self._folder) == (other.name, other._folder)
        )

    __hash__ = Secret.__hash__

    def __repr__(self) -> str:
        return f"Key({self.name!r}, fingerprint={self.fingerprint})"
