"""What the commands' grammars share."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any


def command(commands: Any, name: str, summary: str) -> ArgumentParser:
    return commands.add_parser(name, help=summary, description=summary)


def typed_path(typed: str) -> Path:
    if not typed:  # an unset shell variable must not mean the current folder
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(typed))  # Windows shells leave ~ to the program


def positive(typed: str) -> int:
    if not typed.isdecimal() or int(typed) < 1:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(typed)
