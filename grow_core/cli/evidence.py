"""`grow-watermark evidence`."""

from argparse import Namespace

from ..disk import explained
from ..errors import GrowError
from ..evidence.page import examine
from ..evidence.report import Claim
from ..keys.keystore import KeyStore
from ..media.pictures import write_file
from .console import NO_MARK, OK, note, say
from .read import keys_to_read


def run(arguments: Namespace) -> int:
    path, output = arguments.copy, arguments.output
    if output.suffix.lower() not in (".html", ".htm"):
        raise GrowError(
            f"End the name {output} with .html. For a PDF, open that page in a browser and print it."
        )
    keys = keys_to_read(KeyStore(arguments.keys), arguments.key)
    with explained(f"open {path}", "Check its name"), open(path, "rb") as file:
        copy = examine(file, path, keys)
    reading = copy.reading
    if not (reading.found or reading.resembles):
        note(f"{path}: no mark was found, so no page was written. {reading.advice or ''}".strip())
        return NO_MARK
    claim = Claim(arguments.name, arguments.original_link, arguments.copy_link, arguments.show_message)
    write_file(output, copy.page(keys, claim).encode(), arguments.force)
    say(f"Wrote {output}. Open it in a browser to read or print it.")
    if caution := reading.caution if reading.found else reading.advice:
        note(caution)
    return OK if reading.found else NO_MARK
