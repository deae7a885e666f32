"""The channel code: 64-bit words to 256 coded bits, and soft values back to the likeliest word."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .constants import CODED_BITS, GENERATORS, MEMORY, WORD_BITS

type Floats = NDArray[np.float32]
type Words = NDArray[np.uint64]

_STATES = 1 << MEMORY
_WARM_UP = 48  # steps around the circle before the metrics are trusted
_CHUNK = 8192

# Bit j of a register holds the input of j steps ago. _BRANCHES[g, register] is generator g's sign.
_BRANCHES = np.array(
    [[1 - 2 * ((register & taps).bit_count() & 1) for register in range(2 * _STATES)] for taps in GENERATORS],
    np.float32,
)


@dataclass(frozen=True)
class Decoded:
    word: int
    lead: float  # how far its correlation exceeds that of any other word


def encode(words: Words) -> Floats:
    """(N,) words to (N, 256) signs: generator by generator, least significant bit first, 0 as +1."""
    streams = np.zeros((len(words), len(GENERATORS)), "<u8")
    for delay in range(MEMORY + 1):
        delayed = words << np.uint64(delay) | words >> np.uint64(-delay % WORD_BITS)
        for index, taps in enumerate(GENERATORS):
            if taps >> delay & 1:
                streams[:, index] ^= delayed
    bits = np.unpackbits(streams.view(np.uint8), bitorder="little").reshape(-1, CODED_BITS)
    return (1 - 2 * bits.view(np.int8)).astype(np.float32)


def correlate(words: Words, soft: Floats) -> Floats:
    """(K, N): each of K rows of soft values against each word's codeword, in bounded memory."""
    # Not `@`: NumPy's BLAS threads spin on after a large product, and halve the speed of torch's.
    chunks = (encode(words[start : start + _CHUNK]) for start in range(0, len(words), _CHUNK))
    parts = [np.einsum("kb,nb->kn", soft, codewords) for codewords in chunks]
    return np.concatenate(parts, 1) if parts else np.zeros((len(soft), 0), np.float32)


def decode(soft: Floats) -> list[Decoded]:
    """The best word for each of (K, 256) rows, by max-log BCJR around the circular trellis."""
    count = len(soft)
    branches = soft.reshape(count, -1, WORD_BITS).transpose(2, 0, 1) @ _BRANCHES  # step, row, register
    before = _forward(branches)
    after = _backward(branches)
    # The state after a step holds that step's input in its lowest bit.
    totals = (before + after).reshape(WORD_BITS, count, -1, 2)
    ones = (totals[..., 1].max(2) - totals[..., 0].max(2)).T
    words = np.packbits(np.ascontiguousarray(ones > 0), 1, bitorder="little").view("<u8")[:, 0]
    return [Decoded(int(word), float(lead)) for word, lead in zip(words, np.abs(ones).min(1), strict=True)]


def _forward(branches: Floats) -> Floats:
    """The best metric of any path into each state, after each step."""
    metrics = np.zeros((WORD_BITS, branches.shape[1], _STATES), np.float32)
    for step in range(-_WARM_UP, WORD_BITS):
        paths = metrics[step - 1].repeat(2, 1) + branches[step]
        np.maximum(paths[:, :_STATES], paths[:, _STATES:], out=metrics[step])
    return metrics


def _backward(branches: Floats) -> Floats:
    """The best metric of any path out of each state, after each step."""
    metrics = np.zeros((WORD_BITS, branches.shape[1], _STATES), np.float32)
    for step in range(WORD_BITS + _WARM_UP, 0, -1):
        here = step % WORD_BITS
        paths = (branches[here].reshape(-1, 2, _STATES) + metrics[here][:, None]).reshape(-1, _STATES, 2)
        np.maximum(paths[..., 0], paths[..., 1], out=metrics[here - 1])
    return metrics
