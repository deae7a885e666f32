"""`grow-watermark evidence`."""

from argparse import Namespace

from ..errors import GrowError
from ..evidence.page import evidence_of_file
from ..keys.keystore import KeyStore
from ..media.pictures import write_file
from .console import NO_MARK, OK, note, say
from .read import keys_to_read


def run(arguments: Namespace) -> int:
    copy, output = arguments.copy, arguments.output
    if output.suffix.lower() not in (".html", ".htm"):
        raise GrowError(
            f"End the name {output} with .html. For a PDF, open that page in a browser and print it."
        )
    reading, page = evidence_of_file(copy, keys_to_read(KeyStore(arguments.keys), arguments.key))
    if page is None:
        note(f"{copy}: no mark was found, so no page was written. {reading.advice or ''}".strip())
        return NO_MARK
    write_file(output, page.encode(), arguments.force)
    say(f"Wrote {output}. Open it in a browser to read or print it.")
    if reading.caution:
        note(reading.caution)
    return OK
