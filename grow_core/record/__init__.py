"""The pictures that a key has marked, and which of them a copy shows."""
