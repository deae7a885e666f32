"""The command line's grammar and help."""

import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NoReturn

from ..console import ERROR, complain
from .evidence import evidence_arguments, stamp_arguments, verify_arguments
from .files import mark_arguments, read_arguments
from .keys import forget_arguments, key_arguments, record_arguments
from .values import command, typed_path

_DATA_FOLDERS = {"win32": "AppData/Local", "darwin": "Library/Application Support"}


class _Parser(ArgumentParser):
    """Takes `--keys` at every level, so that a shell alias can supply it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # or `--key` could be taken for `--keys`
        self.add_argument(
            "--keys",
            type=typed_path,
            default=SUPPRESS,
            metavar="DIR",
            help=f"the folder of keys; ComfyUI's is ComfyUI/user/__grow (default: {_default_keys()})",
        )

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        complain(re.sub("[0-9a-fA-F]{64}", "...", message))  # it quotes stray words, such as a pasted secret
        self.exit(ERROR)


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog="grow-watermark", description="Hide a keyed mark in pictures and clips, and read it back."
    )
    parser.set_defaults(keys=typed_path(_default_keys()))
    commands = parser.add_subparsers(dest="command", required=True)
    key_arguments(command(commands, "key", "Make, list, back up and rename keys."))
    mark_arguments(command(commands, "mark", "Write marked copies of files and folders."))
    read_arguments(command(commands, "read", "Look for your marks in files and folders."))
    evidence_arguments(command(commands, "evidence", "Write a page that sets a copy beside your record."))
    stamp_arguments(command(commands, "stamp", "Have an authority time-stamp your record. Uses the network."))
    verify_arguments(command(commands, "verify", "Check an evidence page's time stamp, with no key."))
    record_arguments(command(commands, "record", "List, add and delete the pictures on a key's record."))
    forget_arguments(command(commands, "forget", "Remove a message or recipient, and its pictures."))
    return parser


def files_of(arguments: Namespace) -> tuple[list[Path], list[Path]]:
    """What a command works on, and where it may write."""
    given = {name: value if isinstance(value, list) else [value] for name, value in vars(arguments).items()}
    sources = [path for name in ("inputs", "paths", "files", "copy", "page") for path in given.get(name, ())]
    return sources or [arguments.keys], [*given.get("output", ()), arguments.keys]


def _default_keys() -> str:
    """Not from XDG_DATA_HOME: sandboxed terminals change it, and would each get a key of their own."""
    return os.path.join("~", _DATA_FOLDERS.get(sys.platform, ".local/share"), "grow-watermark", "keys")
