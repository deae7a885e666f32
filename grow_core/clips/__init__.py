"""Marking and reading the frames of a clip."""
