"""The arguments of `evidence`."""

from argparse import ArgumentParser

from .values import typed_path


def evidence_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("copy", type=typed_path, metavar="COPY", help="the picture or clip that turned up")
    add("-o", "--output", type=typed_path, required=True, metavar="FILE", help="ends in .html")
    add("--key", action="append", metavar="NAME", help="repeatable; default: every key")
    add("--force", action="store_true", help="replace FILE if it exists")
