"""Markdown tables, and the figures that go in them."""

import math
from collections.abc import Iterable, Sequence

from .jobs import Row
from .trials import accepted

MISS = "**MISS**"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(_escaped(cell) for cell in line)} |" for line in lines)


def mean(values: Iterable[float]) -> float:
    """Skips NaN, and is NaN for nothing."""
    kept = [value for value in values if not math.isnan(value)]
    return sum(kept) / len(kept) if kept else math.nan


def average(rows: Iterable[Row], measure: str) -> float:
    return mean(row[measure] for row in accepted(rows))


def rate(rows: Iterable[Row], kind: str, edits: Iterable[str]) -> float:
    """The percentage of reads that were `known` or `blind`, over pictures and these edits."""
    marked = accepted(rows)
    return 100 * mean(row["edits"][edit][kind] for edit in edits for row in marked)


def figure(
    value: float, digits: int = 1, unit: str = "", least: float | None = None, most: float | None = None
) -> str:
    """The value, with its target beside it and a miss flagged."""
    if math.isnan(value):
        return "–"
    text = f"{value:.{digits}f}{unit}"
    if least is not None:
        return f"{text} (≥ {least:g})" + f" {MISS}" * (value < least)
    if most is not None:
        return f"{text} (≤ {most:g})" + f" {MISS}" * (value > most)
    return text


def rates(rows: Sequence[Row], edits: Sequence[str]) -> str:
    return " / ".join(figure(rate(rows, kind, edits), 0) for kind in ("known", "blind"))


def _escaped(cell: object) -> str:
    return " ".join(str(cell).replace("|", r"\|").replace("<", "&lt;").split())
