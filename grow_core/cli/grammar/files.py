"""The arguments of `mark` and `read`."""

from argparse import ArgumentParser

from .values import positive, typed_path


def mark_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=typed_path,
        metavar="IN",
        help="a picture, clip or folder; never overwritten",
    )
    add(
        "-o",
        "--output",
        type=typed_path,
        required=True,
        metavar="OUT",
        help="a folder, or a file to convert to",
    )
    add("--key", default="default", metavar="NAME", help="default: 'default', which is made on first use")
    one_of = parser.add_mutually_exclusive_group(required=True).add_argument
    one_of("--message", metavar="TEXT", help="up to 1,000 characters; may be empty")
    one_of("--recipient", action="append", metavar="TEXT", help="repeatable; each gets a folder of copies")
    one_of("--recipients", type=typed_path, metavar="FILE", help="the same, from a list or a CSV file")
    add("--column", metavar="NAME|N", help="the recipients' column, if that file has several")
    add("--strength", type=float, default=1.0, metavar="S", help="default: 1; 1.7 is strong")
    add("--vae", metavar="sd15|sdxl|PATH", help="also require that the mark reads through this VAE")
    add("--replace-outdated", action="store_true", help="replace copies whose original or settings changed")
    add("--force", action="store_true", help="replace any file that is in the way, but an original")
    add("--dry-run", action="store_true", help="say what would be done, and mark nothing")
    add("--manifest", type=typed_path, metavar="FILE", help="write who got which copy to this CSV file")
    add("--jobs", type=positive, metavar="N", help="pictures to mark at once (default: one a core, up to 8)")


def read_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if any mark is found, 1 if none is, and 2 if anything could not be read."
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=typed_path,
        metavar="PATH",
        help="a picture or clip, or a folder at any depth",
    )
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")
    add("--blind", action="store_true", help="ignore the ledger")
    add("--json", action="store_true", help="print one line of JSON for each picture")
    add("--vae", metavar="sd15|sdxl|PATH", help="try this VAE when nothing else reads")
    add("--reader", action="append", default=[], type=typed_path, metavar="PATH", help="your own; repeatable")
    add("--jobs", type=positive, metavar="N", help="pictures to read at once (default: one a core, up to 8)")
