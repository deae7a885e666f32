"""`grow-watermark stamp` and `verify`. Neither needs torch."""

from argparse import Namespace

from ..disk import counted
from ..errors import GrowError
from ..evidence.stamps import stamp_record
from ..evidence.verify import NotVerifiedError, verify_page
from ..keys.keystore import KeyStore
from .console import ERROR, OK, complain, note, quoted, say

NOT_VERIFIED = 1


def run(arguments: Namespace) -> int:
    return _stamp(arguments) if arguments.command == "stamp" else _verify(arguments)


def _stamp(arguments: Namespace) -> int:
    store, code = KeyStore(arguments.keys), OK
    for name in arguments.key or store.names() or ["default"]:  # loading that says why there is none
        try:
            stamp = stamp_record(store.load(name), arguments.authority)
        except GrowError as error:
            complain(f"{name}: nothing was stamped. {error}")
            code = ERROR
            continue
        if stamp is None:
            say(f"{name}: no picture lacks a time stamp, so nothing was sent.")
            continue
        say(
            f"{name}: {counted(stamp.pictures, 'picture')} stamped at {stamp.time} by {quoted(stamp.signer)}."
        )
        note(f"Back it up with `key export {name} --history`. {stamp.caution or ''}".strip())
    return code


def _verify(arguments: Namespace) -> int:
    try:
        proven = verify_page(arguments.page, arguments.file, arguments.trust)
    except NotVerifiedError as error:
        say(f"Not verified. {error}")
        return NOT_VERIFIED
    for each in proven:
        say(f"Verified: signed by {quoted(each.signer)} at {each.time}.")
        say(f"  key      {each.key}")
        say(
            f"  file     {each.sha256 or 'not stated'}{f', which is {arguments.file}' * bool(arguments.file)}"
        )
        say(f"  message  {'not stated' if each.message is None else quoted(each.message)}")
    say("So the page's maker held each recorded picture that it calls time-stamped, by that date.")
    say("This does not prove who made it. Nor does it cover the copy: compare the two by eye.")
    return OK
