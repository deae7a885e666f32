"""Errors whose text is meant for the user."""


class GrowError(Exception):
    """Something the user can mend. The message names the cause and what to do."""


class TooPlainError(GrowError):
    """The picture cannot hide a mark that would read."""


class DamagedRecordError(GrowError):
    """A key's record of pictures cannot be read. Its marks still can."""
