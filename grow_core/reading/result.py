"""The result of a read."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..detect.attempts import Find
from ..record.work import AMBIGUOUS, DAMAGED, UNCHECKED, UNRECORDED, WHY, Work

MARKED = "marked"
SEVERAL = "marked, several messages"
UNREADABLE = "marked, message unreadable"
NOT_FOUND = "not found"
AUTHOR, RECIPIENT = "author", "recipient"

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
    candidates: tuple[Work, ...] = ()  # in place of `work`: siblings that the copy cannot be told from
    role: str | None = None  # RECIPIENT for a recipient's name, and AUTHOR for the message beneath one
    record_damaged: bool = False
    find: Find = field(kw_only=True, repr=False, compare=False)  # its word and grid, which no report holds

    @property
    def caution(self) -> str | None:
        """What must be said beside a mark that is not plainly on the user's picture."""
        if self.work is not None:
            return None
        if self.record_damaged or self.candidates:
            return DAMAGED if self.record_damaged else AMBIGUOUS
        return UNCHECKED if self.message is None and self.fingerprint is None else UNRECORDED


@dataclass(frozen=True)
class Resemblance:
    """A recorded picture that a copy looks like, although no mark was read."""

    key: str  # the name of the key whose record has it
    work: Work


@dataclass(frozen=True)
class Reading:
    p_value: float  # an upper bound on the chance of so good a match in a picture made without the keys
    matches: tuple[Match, ...]  # best first
    advice: str | None = None
    keys: tuple[str, ...] = ()  # the names of those asked about
    other_matches: tuple[Match, ...] = ()  # of keys that were tried besides. They do not make it `found`
    resembles: tuple[Resemblance, ...] = ()  # best first. Nor do these
    record_damaged: bool = False

    @property
    def found(self) -> bool:
        return bool(self.matches)

    @property
    def messages(self) -> list[str]:
        """Each once, best first."""
        return list(dict.fromkeys(match.message for match in self.matches if match.message is not None))

    @property
    def several(self) -> bool:
        """Whether the matches disagree on the message. An author beneath a recipient is no disagreement."""
        return len({(match.message, match.fingerprint) for match in self._copies} - {(None, None)}) > 1

    @property
    def message(self) -> str | None:
        """None if there are several, since no one of them is the answer. A recipient outranks an author."""
        return None if self.several else _only(self._copies)

    @property
    def author(self) -> str | None:
        return _only([match for match in self.matches if match.role == AUTHOR])

    @property
    def recipient(self) -> str | None:
        return _only([match for match in self.matches if match.role == RECIPIENT])

    @property
    def _copies(self) -> list[Match]:
        return [match for match in self.matches if match.role != AUTHOR]

    @property
    def verdict(self) -> str:
        if not self.messages:
            return UNREADABLE if self.found else NOT_FOUND
        return SEVERAL if self.several else MARKED

    @property
    def caution(self) -> str | None:
        """If any mark is on no recorded picture: what that does and does not mean."""
        cautions = {match.caution for match in self._copies}
        worst = next((each for each in (DAMAGED, UNRECORDED, AMBIGUOUS, UNCHECKED) if each in cautions), None)
        if worst is None:
            return None
        where = "Part of this has" if None in cautions else "This is"
        return f"{where} {worst}. {WHY.get(worst, '')}".rstrip()

    def report(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        summary = ("found", "verdict", "message", "messages", "author", "recipient", "caution")
        report = {name: getattr(self, name) for name in summary} | asdict(self)
        for name in ("matches", "other_matches"):
            for fields, match in zip(report[name], getattr(self, name), strict=True):
                fields["caution"] = match.caution
                del fields["find"]
        return report


def _only(matches: list[Match]) -> str | None:
    messages = {match.message for match in matches} - {None}
    return messages.pop() if len(messages) == 1 else None
