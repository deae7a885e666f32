"""What the command prints and how it exits. File names and messages are strangers' text."""

import os
import re
import sys
from typing import TextIO

from ..disk import counted as counted

OK, NO_MARK, ERROR = 0, 1, 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # as shells report SIGINT and SIGPIPE

# Controls, line separators and direction overrides: each could forge or hide a line of output.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def say(line: str) -> None:
    """A result, sent at once."""
    try:
        _write(sys.stdout, line)
    except OSError:
        # Python flushes again as it exits, and a second failure would replace the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def note(line: str) -> None:
    _write(sys.stderr, line)


def complain(problem: str) -> None:
    note(f"error: {problem}")


def quoted(message: str) -> str:
    return '"' + message.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _write(stream: TextIO, line: str) -> None:
    line = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
