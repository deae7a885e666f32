"""Edits that pictures meet, and trials of a mark against them."""
