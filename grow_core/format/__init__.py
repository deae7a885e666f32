"""The frozen part: what a key and a message lay on a picture. docs/format.md specifies it."""
