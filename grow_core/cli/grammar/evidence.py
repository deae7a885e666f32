"""The arguments of `evidence`, `stamp` and `verify`."""

from argparse import ArgumentParser, BooleanOptionalAction

from ...evidence.stamps import DEFAULT_AUTHORITY
from .values import typed_path


def evidence_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("copy", type=typed_path, metavar="COPY", help="the picture or clip that turned up")
    add("-o", "--output", type=typed_path, required=True, metavar="FILE", help="ends in .html")
    add("--name", default="", help="yours, for the page and its takedown notice")
    add("--original-link", default="", metavar="LINK", help="where your original is posted")
    add("--copy-link", default="", metavar="LINK", help="where the copy is posted")
    add("--show-message", action=BooleanOptionalAction, help="default: yours is, a recipient's is not")
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")
    add("--force", action="store_true", help="replace FILE if it exists")


def stamp_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--authority", default=DEFAULT_AUTHORITY, metavar="URL", help="an RFC 3161 one (default: %(default)s)"
    )
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")


def verify_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("page", type=typed_path, metavar="PAGE", help="an evidence page")
    add("file", type=typed_path, nargs="?", metavar="FILE", help="the artist's original, to check as well")
    add(
        "--trust",
        type=typed_path,
        action="append",
        default=[],
        metavar="CERTIFICATE",
        help="an authority's root, to accept besides Mozilla's list; repeatable",
    )
