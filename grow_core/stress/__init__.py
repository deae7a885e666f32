"""Edits that pictures meet, and trials of a mark against them."""

from .contact_sheet import contact_sheet, fidelity, summary
from .trials import CHOICES, READ, UNTESTED, Comparison, Trial, compare, edits_in, stress, untested

__all__ = [
    "CHOICES",
    "READ",
    "UNTESTED",
    "Comparison",
    "Trial",
    "compare",
    "contact_sheet",
    "edits_in",
    "fidelity",
    "stress",
    "summary",
    "untested",
]
