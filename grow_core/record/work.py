"""The recorded picture that a copy shows, and the words for a mark that is on none."""

from dataclasses import dataclass

UNRECORDED = "your mark, on a picture that you have no record of marking"
UNCHECKED = "your mark, too worn to look its picture up in your record"
INNOCENT = (
    "The picture may have been marked before records began or on another machine, its entry may have been "
    "deleted, or it may be too changed to recognise."
)
WHY_UNRECORDED = (
    f"{INNOCENT} Or someone copied your mark onto a picture that is not yours. "
    "Compare it with your own files before you claim it."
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

    @property
    def title(self) -> str:
        """For people."""
        return self.name or f"a {self.width}×{self.height} {'clip' if self.clip else 'picture'}"
