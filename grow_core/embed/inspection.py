"""Moved to the reader."""

from ..reading.pipeline import read_any, unreadable  # noqa: F401
