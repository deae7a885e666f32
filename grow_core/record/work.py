"""The recorded picture that a copy shows, and the words for a mark that names none."""

from dataclasses import dataclass

UNRECORDED = "your mark, on a picture that you have no record of marking"
UNCHECKED = "your mark, too worn to look its picture up in your record"
AMBIGUOUS = "your mark, on one of several recorded pictures that look alike"
DAMAGED = "your mark, but your record could not be read to look its picture up"
INNOCENT = (
    "The picture may have been marked before records began or on another machine, its entry may have been "
    "deleted, or it may be too changed to recognise."
)
WHY_UNRECORDED = (
    f"{INNOCENT} Or someone copied your mark onto a picture that is not yours. "
    "Compare it with your own files before you claim it."
)
WHY = {
    UNRECORDED: WHY_UNRECORDED,
    AMBIGUOUS: "This copy does not show which of them it is. Compare it with your own files.",
    DAMAGED: "That says nothing about whose picture it is. Mend the record, then check it again.",
}
RESEMBLES = (
    "No mark was read, but it looks like a picture on your record. A likeness does not show who made it, "
    "so compare it with your own files."
)


@dataclass(frozen=True)
class Work:
    """It leaves out the prompt, since reports get shared. `key.record.get(id)` has the whole entry."""

    id: str
    name: str | None  # of the marked file, unless another program saved it
    recorded: str  # ISO 8601, UTC
    width: int
    height: int
    sha256: str | None  # of the marked file
    similarity: float  # of the coarse shapes in the matched area; 1 is perfect, and 0 unrelated
    # The matched area: four (x, y) in the copy's pixels, ordered like a match's region,
    area: tuple[tuple[float, ...], ...]
    # and its left, top, right and bottom in the recorded picture's.
    part: tuple[int, ...]
    clip: str | None = None  # if it is a frame of a recorded clip: that clip's id,
    moment: float | None = None  # and the frame's time in it, in seconds
    marked: bool = True  # or else it was recorded without a mark
    exact: bool = False  # whether the copy is the recorded file, or has its very pixels
    mirrored: bool = False
    grown: bool = False  # whether its mark was made while it was generated

    @property
    def title(self) -> str:
        """For people."""
        kind = "clip" if self.clip else "picture"
        return self.name or f"a {self.width}×{self.height} {kind}"


@dataclass(frozen=True)
class Naming:
    """What the record says of a marked area. At most one field is set."""

    work: Work | None = None
    candidates: tuple[Work, ...] = ()  # near-duplicates, oldest first, of which it shows one

    @property
    def subjects(self) -> frozenset[str]:
        """The ids of the pictures and clips that it speaks of."""
        return frozenset(work.clip or work.id for work in (self.work, *self.candidates) if work)
