"""The command line's grammar and help."""

import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any, NoReturn

from .console import ERROR, complain

_DATA_FOLDERS = {"win32": "AppData/Local", "darwin": "Library/Application Support"}


class _Parser(ArgumentParser):
    """Takes `--keys` at every level, so that a shell alias can supply it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # or `--key` could be taken for `--keys`
        self.add_argument(
            "--keys",
            type=_path,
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
    parser.set_defaults(keys=_path(_default_keys()))
    commands = parser.add_subparsers(dest="command", required=True)
    _key_arguments(_command(commands, "key", "Make, list, back up and rename keys."))
    _mark_arguments(_command(commands, "mark", "Write marked copies of files and folders."))
    _read_arguments(_command(commands, "read", "Look for your marks in files and folders."))
    _evidence_arguments(_command(commands, "evidence", "Write a page that sets a copy beside your record."))
    _record_arguments(_command(commands, "record", "List and delete the pictures that a key has recorded."))
    return parser


def files_of(arguments: Namespace) -> tuple[list[Path], list[Path]]:
    """What a command works on, and where it may write."""
    given = {name: value if isinstance(value, list) else [value] for name, value in vars(arguments).items()}
    sources = [path for name in ("inputs", "paths", "files", "copy") for path in given.get(name, ())]
    return sources or [arguments.keys], [*given.get("output", ()), arguments.keys]


def _key_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    _command(actions, "new", "Make a new random key.").add_argument("name", metavar="NAME")
    _command(actions, "list", "List the keys, with their public fingerprints.")
    export = _command(
        actions, "export", "Write a key, its ledger and its record to a new file, which holds the secret."
    )
    export.add_argument("name", metavar="NAME")
    export.add_argument("-o", "--output", type=_path, required=True, metavar="FILE", help="must not exist")
    restore = _command(actions, "import", "Take in backups of keys. A clash of names keeps both.")
    restore.add_argument(
        "files", nargs="+", type=_path, metavar="PATH", help="a file, a key's folder, or a zip"
    )
    rename = _command(actions, "rename", "Give a key another name.")
    rename.add_argument("name", metavar="NAME")
    rename.add_argument("new_name", metavar="NEW")
    _command(actions, "default", "Make a key the one that 'default' means.").add_argument(
        "name", metavar="NAME"
    )


def _mark_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=_path, metavar="IN", help="a picture, clip or folder; never overwritten")
    add("-o", "--output", type=_path, required=True, metavar="OUT", help="a folder, or a file to convert to")
    add("--key", default="default", metavar="NAME", help="default: 'default', which is made on first use")
    one_of = parser.add_mutually_exclusive_group(required=True).add_argument
    one_of("--message", metavar="TEXT", help="up to 1,000 characters; may be empty")
    one_of("--recipient", action="append", metavar="TEXT", help="repeatable; each gets a folder of copies")
    one_of("--recipients", type=_path, metavar="FILE", help="the same, with one on each line")
    add("--strength", type=float, default=1.0, metavar="S", help="default: 1; 1.7 is strong")
    add("--vae", metavar="sd15|sdxl|PATH", help="also require that the mark reads through this VAE")
    add("--force", action="store_true", help="replace copies that exist")
    add("--jobs", type=_positive, metavar="N", help="pictures to mark at once (default: one a core, up to 8)")


def _evidence_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("copy", type=_path, metavar="COPY", help="the picture or clip that turned up")
    add("-o", "--output", type=_path, required=True, metavar="FILE", help="ends in .html")
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")
    add("--force", action="store_true", help="replace FILE if it exists")


def _record_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = _command(actions, "list", "List the recorded pictures, newest first.")
    listing.add_argument("--json", action="store_true", help="print one line of JSON for each picture")
    deleting = _command(actions, "delete", "Delete entries. Their pictures can then no longer be named.")
    deleting.add_argument("ids", nargs="+", metavar="ID")
    for action in (listing, deleting):
        action.add_argument("--key", default="default", metavar="NAME", help="default: 'default'")


def _read_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if any mark is found, 1 if none is, and 2 if anything could not be read."
    add = parser.add_argument
    add("paths", nargs="+", type=_path, metavar="PATH", help="a picture or clip, or a folder at any depth")
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")
    add("--blind", action="store_true", help="ignore the ledger")
    add("--json", action="store_true", help="print one line of JSON for each picture")
    add("--vae", metavar="sd15|sdxl|PATH", help="try this VAE when nothing else reads")
    add("--reader", action="append", default=[], type=_path, metavar="PATH", help="your own; repeatable")
    add("--jobs", type=_positive, metavar="N", help="pictures to read at once (default: one a core, up to 8)")


def _command(commands: Any, name: str, summary: str) -> ArgumentParser:
    return commands.add_parser(name, help=summary, description=summary)


def _default_keys() -> str:
    """Not from XDG_DATA_HOME: sandboxed terminals change it, and would each get a key of their own."""
    return os.path.join("~", _DATA_FOLDERS.get(sys.platform, ".local/share"), "grow-watermark", "keys")


def _path(typed: str) -> Path:
    if not typed:  # an unset shell variable must not mean the current folder
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(typed))  # Windows shells leave ~ to the program


def _positive(typed: str) -> int:
    if not typed.isdecimal() or int(typed) < 1:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(typed)
