"""The result of a read."""

from dataclasses import asdict, dataclass
from typing import Any

MARKED = "marked"
UNREADABLE = "marked, message unreadable"
NOT_FOUND = "not found"


@dataclass(frozen=True)
class Match:
    """One mark. A picture that was marked, resized and marked again can hold several."""

    message: str | None  # None if too worn to be sure of, or if the ledger lacks its text
    fingerprint: str | None  # the digest of a message that does not travel whole
    first_marked: str | None  # from the ledger; ISO 8601, UTC
    p_value: float
    geometry: str  # such as "scaled 0.62, mirrored"
    reader: str
    correlation: float  # with the best codeword; 1 is perfect


@dataclass(frozen=True)
class Reading:
    p_value: float  # an upper bound on the chance of so good a match in a picture made without the key
    matches: tuple[Match, ...]  # best first
    advice: str | None = None

    @property
    def found(self) -> bool:
        return bool(self.matches)

    @property
    def messages(self) -> list[str]:
        return [match.message for match in self.matches if match.message is not None]

    @property
    def message(self) -> str | None:
        return next(iter(self.messages), None)

    @property
    def verdict(self) -> str:
        return MARKED if self.messages else UNREADABLE if self.found else NOT_FOUND

    def report(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        return {"found": self.found, "verdict": self.verdict, "message": self.message, **asdict(self)}
