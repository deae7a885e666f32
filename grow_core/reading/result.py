"""The result of a read."""

from dataclasses import asdict, dataclass
from typing import Any

from ..record.work import UNCHECKED, UNRECORDED, WHY_UNRECORDED, Work

MARKED = "marked"
SEVERAL = "marked, several messages"
UNREADABLE = "marked, message unreadable"
NOT_FOUND = "not found"

type Rows = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Match:
    """One mark in one place. A collage, or a blend of copies, holds several."""

    message: str | None  # None if too worn to be sure of, or if the ledger lacks its text
    fingerprint: str | None  # the digest of a message that does not travel whole
    first_marked: str | None  # from the ledger; ISO 8601, UTC
    p_value: float
    geometry: str  # such as "scaled 0.62, mirrored"
    reader: str
    correlation: float  # with the best codeword; 1 is perfect
    key: str = ""  # its name
    # Where the mark shows: four (x, y) in the picture's pixels, from the corner that was the marked
    # picture's top left to those that were its top right, bottom right and bottom left. A corner that the
    # frame cuts off lies outside it.
    region: Rows = ()
    # A 3×3 homography from the picture's pixels to the marked picture's scale and orientation. The mark
    # repeats and cannot tell where a crop was taken, so the origin is the region's own top left.
    transform: Rows = ()
    work: Work | None = None  # the recorded picture that it shows. Without one, the mark may have been copied

    @property
    def caution(self) -> str | None:
        """What must be said beside a mark that is not plainly on the user's picture."""
        if self.work is not None:
            return None
        return UNCHECKED if self.message is None and self.fingerprint is None else UNRECORDED


@dataclass(frozen=True)
class Reading:
    p_value: float  # an upper bound on the chance of so good a match in a picture made without the keys
    matches: tuple[Match, ...]  # best first
    advice: str | None = None
    keys: tuple[str, ...] = ()  # the names of those asked about
    other_matches: tuple[Match, ...] = ()  # of keys that were tried besides. They do not make it `found`

    @property
    def found(self) -> bool:
        return bool(self.matches)

    @property
    def messages(self) -> list[str]:
        """Each once, best first."""
        return list(dict.fromkeys(match.message for match in self.matches if match.message is not None))

    @property
    def several(self) -> bool:
        """Whether the matches disagree on the message."""
        said = {
            (match.message, None if match.message is not None else match.fingerprint)
            for match in self.matches
        }
        return len(said - {(None, None)}) > 1

    @property
    def message(self) -> str | None:
        """None if there are several, since no one of them is the answer."""
        return None if self.several else next(iter(self.messages), None)

    @property
    def verdict(self) -> str:
        if not self.messages:
            return UNREADABLE if self.found else NOT_FOUND
        return SEVERAL if self.several else MARKED

    @property
    def caution(self) -> str | None:
        """If any mark is on no recorded picture: what that does and does not mean."""
        cautions = {match.caution for match in self.matches} - {None}
        if not cautions:
            return None
        where = "Part of this has" if any(match.work for match in self.matches) else "This is"
        if UNRECORDED in cautions:
            return f"{where} {UNRECORDED}. {WHY_UNRECORDED}"
        return f"{where} {UNCHECKED}."

    def report(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        summary = {"found": self.found, "verdict": self.verdict, "message": self.message}
        report: dict[str, Any] = {
            **summary,
            "messages": self.messages,
            "caution": self.caution,
            **asdict(self),
        }
        for name in ("matches", "other_matches"):
            for fields, match in zip(report[name], getattr(self, name), strict=True):
                fields["caution"] = match.caution
        return report
