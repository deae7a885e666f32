"""The arguments of `key` and `record`."""

from argparse import ArgumentParser

from .values import command, typed_path


def key_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    command(actions, "new", "Make a new random key.").add_argument("name", metavar="NAME")
    command(actions, "list", "List the keys, with their public fingerprints.")
    export = command(
        actions, "export", "Write a key, its ledger and its record to a new file, which holds the secret."
    )
    export.add_argument("name", metavar="NAME")
    export.add_argument(
        "-o", "--output", type=typed_path, required=True, metavar="FILE", help="must not exist"
    )
    restore = command(actions, "import", "Take in backups of keys. A clash of names keeps both.")
    restore.add_argument(
        "files", nargs="+", type=typed_path, metavar="PATH", help="a file, a key's folder, or a zip"
    )
    rename = command(actions, "rename", "Give a key another name.")
    rename.add_argument("name", metavar="NAME")
    rename.add_argument("new_name", metavar="NEW")
    command(actions, "default", "Make a key the one that 'default' means.").add_argument(
        "name", metavar="NAME"
    )


def record_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = command(actions, "list", "List the recorded pictures, newest first.")
    listing.add_argument("--json", action="store_true", help="print one line of JSON for each picture")
    deleting = command(actions, "delete", "Delete entries. Their pictures can then no longer be named.")
    deleting.add_argument("ids", nargs="+", metavar="ID")
    for action in (listing, deleting):
        action.add_argument("--key", default="default", metavar="NAME", help="default: 'default'")
