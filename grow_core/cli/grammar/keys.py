"""The arguments of `key`, `record` and `forget`."""

from argparse import ArgumentParser, BooleanOptionalAction

from .values import command, positive, typed_path


def key_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    command(actions, "new", "Make a new random key.").add_argument("name", metavar="NAME")
    command(actions, "list", "List the keys, with their public fingerprints and what is in no backup.")
    export = command(
        actions, "export", "Back up a key, its messages and its newest pictures. The file holds the secret."
    )
    export.add_argument("name", metavar="NAME")
    export.add_argument(
        "-o", "--output", type=typed_path, required=True, metavar="FILE", help="must not exist"
    )
    export.add_argument("--history", action="store_true", help="with every recorded picture, however many")
    restore = command(actions, "import", "Take in backups of keys. A clash of names keeps both.")
    restore.add_argument(
        "files", nargs="+", type=typed_path, metavar="PATH", help="a file, a folder, or a zip"
    )
    rename = command(actions, "rename", "Give a key another name.")
    rename.add_argument("name", metavar="NAME")
    rename.add_argument("new_name", metavar="NEW")
    command(actions, "default", "Make a key the one that 'default' means.").add_argument(
        "name", metavar="NAME"
    )
    repair = command(
        actions, "repair", "Save what is left of a damaged record or ledger. The original is kept."
    )
    credit = command(actions, "credit", "Show or set whom a key's pictures credit, in their metadata.")
    for action in (repair, credit):
        action.add_argument("name", nargs="?", default="default", metavar="NAME", help="default: 'default'")
    credit.add_argument("--creator", metavar="TEXT", help="your name")
    credit.add_argument("--copyright", metavar="TEXT", help="the copyright line")
    credit.add_argument("--link", metavar="TEXT", help="where to reach you, or the licence")
    credit.add_argument("--ai-label", action=BooleanOptionalAction, help="label files as made with AI")
    credit.add_argument("--clear", action="store_true", help="start from an empty credit")


def record_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = command(actions, "list", "List or search the recorded pictures, newest first.")
    listing.add_argument("text", nargs="?", default="", metavar="TEXT", help="part of a name or a message")
    for part in ("name", "message", "recipient"):
        listing.add_argument(f"--{part}", default="", metavar="TEXT", help=f"part of the {part}")
    listing.add_argument("--since", default="", metavar="DATE", help="2027-01-31, 2027-01 or 2027, in UTC")
    listing.add_argument("--until", default="", metavar="DATE", help="likewise, and included")
    listing.add_argument("--limit", type=positive, metavar="N", help="pictures a page; default: all")
    listing.add_argument("--page", type=positive, default=1, metavar="N", help="with --limit; default: 1")
    listing.add_argument("--json", action="store_true", help="print one line of JSON for each picture")
    adding = command(actions, "add", "Record pictures without marking them, so that copies can be traced.")
    adding.add_argument("files", nargs="+", type=typed_path, metavar="PATH", help="a picture or a folder")
    deleting = command(actions, "delete", "Delete entries. Their pictures can then no longer be named.")
    deleting.add_argument("ids", nargs="+", metavar="ID")
    for action in (listing, adding, deleting):
        _key_option(action)


def forget_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the message or recipient, exactly")
    parser.add_argument("--yes", action="store_true", help="do it without asking")
    parser.set_defaults(action="forget")
    _key_option(parser)


def _key_option(parser: ArgumentParser) -> None:
    parser.add_argument("--key", default="default", metavar="NAME", help="default: 'default'")
