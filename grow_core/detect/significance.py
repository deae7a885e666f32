"""From soft values to a p-value, and to a word only when it beats every rival.

Without the key, the scrambling signs are fair coins that the soft values know nothing of. So each
codeword's correlation is a Rademacher sum, whose tail is bounded whatever the picture. A union bound
then pays for every word and octave, and each attempt has its own share of the chance.
docs/security.md has the derivation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..format.code import Floats, Words, correlate, decode, encode
from ..format.constants import CODED_BITS, OCTAVES, WORD_BITS

THRESHOLD = 1e-6
CERTAINTY = math.log(1e6)  # the log-odds by which a word must beat every rival, to be given as text
_UNLISTED = WORD_BITS * math.log(2)
_MOST_BLENDED = 6
_TILTS = np.geomspace(1, 200, 48)[:, None]


@dataclass(frozen=True)
class Verdict:
    p_value: float = 1.0
    word: int | None = None  # only when it is certain
    octave: int = 0
    z_score: float = 0.0  # the best word's correlation, in standard deviations: 16 is perfect
    likeliest: int = 0  # that word, even where it is not certain

    @property
    def found(self) -> bool:
        return self.p_value <= THRESHOLD


@dataclass(frozen=True)
class _Candidate:
    word: int
    octave: int
    z_score: float
    cost: float  # the log of how many words like it were tried
    lead: float = math.inf  # in z-score, over the nearest word of the same cost

    @property
    def log_odds(self) -> float:
        return _likelihood(self.z_score) - self.cost


def judge(soft: Floats, signs: Floats, known: Words, search: bool, share: float = 1.0) -> Verdict:
    """The verdict on (256,) soft values. `search` tries every word even if no known one stands out.

    The `share`s of all the attempts that a read may make must sum to at most 1.
    """
    norm = float(np.linalg.norm(soft))
    if not 0 < norm < math.inf:
        return Verdict()
    soft = soft / norm
    rows = soft * signs
    candidates = _known(rows, known)
    p_value = _p_value(soft, candidates, share)
    if search or p_value <= THRESHOLD:
        unlisted = _unlisted(rows)
        p_value = min(p_value, _p_value(soft, unlisted, share))
        listed = {(candidate.word, candidate.octave) for candidate in candidates}
        candidates += [other for other in unlisted if (other.word, other.octave) not in listed]
    if not candidates:
        return Verdict()
    best, *rivals = sorted(candidates, key=lambda candidate: -candidate.log_odds)
    # The rivals: the next candidate, the nearest word, and all unlisted words together (log-odds of 0).
    rival = max(0, _likelihood(best.z_score - best.lead) - best.cost, *(other.log_odds for other in rivals))
    certain = p_value <= THRESHOLD and best.log_odds - rival >= CERTAINTY
    return Verdict(p_value, best.word if certain else None, best.octave, best.z_score, best.word)


def judge_blend(soft: Floats, signs: Floats, known: Words, search: bool, share: float) -> list[Verdict]:
    """`judge`, or a verdict for each of the ledger's words in an average of copies.

    Each of those must be found on its own or after the stronger ones, and be certain once the others are
    taken out. All give the p-value of the soft values as they are, which is the one that the proof covers.
    """
    first = judge(soft, signs, known, search, share)
    codewords = _blended(soft, signs, known, share, first) if first.found else np.zeros((0, CODED_BITS))
    if len(codewords) < 2:
        return [first]
    unit, verdicts = soft / np.linalg.norm(soft), []
    amplitudes = np.linalg.lstsq(codewords.T, soft, rcond=None)[0]
    rest = soft - amplitudes @ codewords
    for amplitude, codeword in zip(amplitudes, codewords, strict=True):
        alone = judge((rest + amplitude * codeword).astype(np.float32), signs, known, True, share)
        if alone.word is not None and np.array_equal(signed(alone.word, signs[alone.octave]), codeword):
            verdicts.append(replace(alone, p_value=first.p_value, z_score=float(unit @ codeword)))
    return verdicts or [first]


def signed(word: int, signs: Floats) -> Floats:
    """The (256,) signs that a word gives the carriers."""
    codeword: Floats = encode(np.array([word], np.uint64))[0] * signs
    return codeword


def log_tail(soft: Floats, z_score: float) -> float:
    """The log of a bound on P(Σ ±soft ≥ z_score) for unit `soft`: the lesser of two that always hold."""
    tilted = _TILTS * soft
    chernoff = ((np.logaddexp(tilted, -tilted) - math.log(2)).sum(1) - _TILTS[:, 0] * z_score).min()
    gaussian = 3.2 * math.erfc(z_score / math.sqrt(2)) / 2  # Bentkus and Dzindzalieta's constant is 3.18
    return min(float(chernoff), math.log(gaussian))


def _blended(soft: Floats, signs: Floats, known: Words, share: float, first: Verdict) -> Floats:
    """(N, 256): the certain word, then known words that each stand out once those before it are cancelled."""
    codewords = np.array([] if first.word is None else [signed(first.word, signs[first.octave])], np.float32)
    codewords = codewords.reshape(-1, CODED_BITS)
    while len(codewords) < _MOST_BLENDED:
        rest = soft - np.linalg.lstsq(codewords.T, soft, rcond=None)[0] @ codewords
        if np.linalg.norm(rest) < 1e-3 * np.linalg.norm(soft):
            break
        unit = rest / np.linalg.norm(rest)
        candidates = _known(unit * signs, known)
        if _p_value(unit, candidates, share) > THRESHOLD:
            break
        best = max(candidates, key=lambda candidate: candidate.z_score)
        codewords = np.vstack([codewords, signed(best.word, signs[best.octave])])
    return codewords


def _p_value(soft: Floats, candidates: list[_Candidate], share: float) -> float:
    """Half of the chance goes to the known words, half to all words."""
    if not candidates:
        return 1.0
    best = max(candidates, key=lambda candidate: candidate.z_score)
    if best.z_score**2 / 2 < best.cost - 1:  # less than chance gives, so the bound is not worth its time
        return 1.0
    z_score = best.z_score - 1e-3  # more than float32 can have gained by rounding
    return math.exp(min(0, log_tail(soft, z_score) + best.cost + math.log(2 * OCTAVES / share)))


def _known(rows: Floats, known: Words) -> list[_Candidate]:
    """The two best of the ledger's words, over all octaves."""
    z_scores = correlate(known, rows)
    best = np.argpartition(z_scores, -2, None)[-2:] if len(known) else np.zeros(0, int)
    return [
        _Candidate(int(known[index]), int(octave), float(z_scores[octave, index]), math.log(len(known)))
        for octave, index in zip(*np.unravel_index(best, z_scores.shape), strict=True)
    ]


def _unlisted(rows: Floats) -> list[_Candidate]:
    """The best of all words, in each octave."""
    decoded = decode(rows)
    z_scores = correlate(np.array([best.word for best in decoded], np.uint64), rows).diagonal()
    return [
        _Candidate(best.word, octave, float(z_scores[octave]), _UNLISTED, best.lead)
        for octave, best in enumerate(decoded)
    ]


def _likelihood(z_score: float) -> float:
    """The log likelihood ratio of a word at this z-score against noise, with amplitude and noise fitted."""
    return -CODED_BITS / 2 * math.log(max(1 - max(z_score, 0) ** 2 / CODED_BITS, 1e-3))
