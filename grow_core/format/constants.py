"""The constants of format 1. A picture marked with them must read for good: never change one."""

import math

FORMAT = 1

CELL = 8  # pixels a cell at octave 0
OCTAVES = 5  # the cell doubles with each
TILE = 64  # the pattern repeats after this many cells
MAX_CELLS = 182  # a picture takes the first octave at which sqrt(rows × columns) is at most this

WORD_BITS = 64
GENERATORS = (0o765, 0o671, 0o513, 0o473)  # a tail-biting convolutional code of rate 1/4
MEMORY = 8
CODED_BITS = WORD_BITS * len(GENERATORS)

PAYLOAD_BAND = (36, 74)  # radius of a DCT coefficient's index: periods of 28 to 14 pixels
PAYLOAD_TOP = 59  # the highest index on either axis
CARRIERS_PER_BIT = 9

PILOT_BAND = (17, 27)  # cycles a tile: periods of 30 to 19 pixels
PILOT_WAVES = 24

LUMA = (0.299, 0.587, 0.114)


def octave_for(height: int, width: int) -> int:
    """The octave in which a picture of this many pixels is marked."""
    cells = math.sqrt(height * width) / CELL
    return min(max(0, math.ceil(math.log2(cells / MAX_CELLS))), OCTAVES - 1)
