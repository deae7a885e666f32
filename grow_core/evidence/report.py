"""All that an evidence page says. The page holds it, so that `verify` can draw the page again."""

from dataclasses import dataclass
from typing import Any, Literal

from .statement import Statement

type Corners = list[list[int]]
type Kind = Literal["work", "candidates", "resembles", "unrecorded", "unchecked", "damaged"]


@dataclass(frozen=True)
class Claim:
    """What the artist adds to a page. With a name or a link, it also gets a takedown notice."""

    name: str = ""
    original_link: str = ""
    copy_link: str = ""
    show_message: bool | None = None  # None: only if it is known to be the artist's own, and no recipient's


@dataclass(frozen=True)
class Seal:
    """What ties a statement to a time stamp."""

    path: list[str]
    reply: str  # this, like every picture, is the hash of a file that the page holds
    time: str
    signer: str


@dataclass(frozen=True)
class Original:
    """A recorded picture. Its message is on the page only if the file with that hash is."""

    statement: Statement
    seal: Seal | None
    name: str | None
    size: list[int]
    part: Corners
    moment: str | None  # of a clip
    share: float  # of its area that matched
    similarity: float


@dataclass(frozen=True)
class Finding:
    kind: Kind
    key: str  # its fingerprint
    picture: str  # of the copy
    outline: Corners
    originals: list[Original]
    moment: str | None = None  # these two are of a clip
    times: str | None = None
    message: str | None = None  # as it was read, unless an original states it
    author: str | None = None  # a second mark, on a recipient's copy
    withheld: bool = False
    p_value: float | None = None
    geometry: str | None = None


@dataclass(frozen=True)
class Report:
    made: str
    claim: Claim
    findings: list[Finding]
    name: str | None  # these are of the copy
    size: list[int]
    sha256: str | None
    length: str | None


def report_from(members: dict[str, Any]) -> Report:
    """Undoes `asdict`."""

    def original(statement: dict[str, Any], seal: dict[str, Any] | None, **rest: Any) -> Original:
        return Original(Statement(**statement), Seal(**seal) if seal else None, **rest)

    def finding(originals: list[dict[str, Any]], **rest: Any) -> Finding:
        return Finding(originals=[original(**each) for each in originals], **rest)

    parts: dict[str, Any] = {
        "claim": Claim(**members["claim"]),
        "findings": [finding(**each) for each in members["findings"]],
    }
    return Report(**members | parts)
