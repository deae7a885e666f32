"""Lists of people who each get a copy that is marked with their own name."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ..disk import is_reserved
from ..errors import GrowError
from ..format.payload import normalise

MAX_RECIPIENTS = 1000
_LONGEST_LABEL = 48  # characters, of up to four bytes


def recipients_in(lines: Iterable[str]) -> dict[str, str]:
    """Each recipient once, with a label of their own that is safe as a file's or a folder's name."""
    names = [name for name in dict.fromkeys(map(normalise, lines)) if name]
    if len(names) > MAX_RECIPIENTS:
        raise GrowError(
            f"There are {len(names):,} recipients, and the limit is {MAX_RECIPIENTS:,} at a time."
        )
    labels = {name: _label(name) for name in names}
    counts = Counter(label.casefold() for label in labels.values())
    return {
        name: label
        if label and counts[label.casefold()] == 1 and not is_reserved(label)
        else f"{label}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        for name, label in labels.items()
    }


def _label(name: str) -> str:
    """Letters, digits and marks, which spell the vowels of Hindi or Thai."""
    kept = (each if each in "@_-" or unicodedata.category(each)[0] in "LMN" else " " for each in name)
    return "_".join("".join(kept).split()).strip("_")[:_LONGEST_LABEL]
