"""The `grow-watermark` command. A command's module loads only when it runs, since some need torch."""

import argparse
from collections.abc import Sequence

from ..errors import GrowError
from .console import ERROR, INTERRUPTED, PIPE_CLOSED, complain, note
from .faults import Fault, working_on
from .grammar import files_of, make_parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = make_parser().parse_args(argv)
        with working_on(*files_of(arguments)):
            return _run(arguments)
    except Fault as fault:  # left to Python this would exit with 1, which means "no mark"
        fault.report()
    except GrowError as error:
        complain(str(error))
    except KeyboardInterrupt:
        note("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        complain(str(error))
    return ERROR


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "key":
        from .key import run
    elif arguments.command == "mark":
        from .mark import run
    elif arguments.command in ("record", "forget"):
        from .record import run
    elif arguments.command == "evidence":
        from .evidence import run
    elif arguments.command in ("stamp", "verify"):
        from .stamps import run
    else:
        from .read import run
    return run(arguments)
