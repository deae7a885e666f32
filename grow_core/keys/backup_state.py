def note_deleted(*_: object) -> None:
    """The record keeps this count itself."""
