"""How the pattern's cells lie on a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..format.constants import CELL, octave_for


@dataclass(frozen=True)
class Layout:
    pixels: tuple[int, int]

    @classmethod
    def of(cls, shape: Sequence[int], downscale: int) -> "Layout":
        return cls((shape[-2] * downscale, shape[-1] * downscale))

    @property
    def octave(self) -> int:
        return octave_for(*self.pixels)

    @property
    def cell(self) -> int:
        return CELL << self.octave

    @property
    def cells(self) -> tuple[int, int]:
        return -(-self.pixels[0] // self.cell), -(-self.pixels[1] // self.cell)

    @property
    def fine(self) -> tuple[int, int]:
        """Two samples a cell, which is how the reader sees a picture."""
        return 2 * self.cells[0], 2 * self.cells[1]

    def pitch_of(self, shape: Sequence[int]) -> int:
        """The pixels to a sample of a map of `cells`, or of `fine`."""
        return self.cell * self.cells[1] // shape[-1]
