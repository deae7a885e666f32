"""`grow-watermark mark`."""

from argparse import Namespace

from ..embed.mark import make_mark
from ..embed.picture import check_markable
from ..files.marked_file import save_marked
from ..files.pictures import check_output, open_picture
from ..format.payload import normalise, travels_whole
from ..store.keystore import KeyStore
from ..store.leaks import refuse_secret, secrets_in
from ..vae import DiffusersVae
from .console import OK, note, quoted, say
from .key import news_of


def run(arguments: Namespace) -> int:
    # Bad input is refused first, so that it makes no key and no ledger entry.
    store = KeyStore(arguments.keys)
    refuse_secret(arguments.message, secrets_in(store))
    message = normalise(arguments.message)
    picture = open_picture(arguments.input)
    check_output(picture, arguments.output, arguments.force)
    check_markable(picture.pixels, arguments.strength)
    vae = None if arguments.vae is None else DiffusersVae(arguments.vae)

    key, is_new = store.load_for_marking(arguments.key)
    if is_new:
        note(news_of(key))
    saved = save_marked(
        picture, make_mark(key, message), arguments.output, arguments.strength, vae, arguments.force
    )
    for line in saved.notes:
        note(line)
    if not travels_whole(message):
        note("This message reads as text only with the key's ledger, so keep your backup up to date.")
    say(
        f"{arguments.output}: marked {quoted(message)} with the key '{key.name}', and read back "
        f"(PSNR {saved.psnr:.1f} dB)"
    )
    return OK
