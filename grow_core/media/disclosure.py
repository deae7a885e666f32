"""What a marked copy says besides its pixels. Every still and clip that is written comes through here.

A recipient's copy keeps a short list: colour, orientation, resolution and credit. The artist's own keeps
everything but secrets and other people's names. Both gain the key's credit.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace

from PIL import Image
from PIL.ExifTags import Base as Tag

from ..keys.key import Key
from .blocks import PNG_COLOUR, Block
from .credit import Credits, credits_in, credits_of, with_credits
from .decoding import Picture, quiet_pillow
from .embedded import Texts, split_graph, texts_in, with_texts
from .metadata import Metadata
from .previews import BAD_EXIF, parse_exif
from .workflows import check_size, without_names

_PRIVATE = "the prompt, workflow, place or other private details"
_NAMES = "recipients, other messages or keys' secrets in its workflow and other text"
_RESOLUTION = {Tag.XResolution: float, Tag.YResolution: float, Tag.ResolutionUnit: int}
_CLIP_TAGS_KEPT = ("artist", "author", "copyright", "language", "filename", "mimetype")  # the last, of fonts


def settings_of(key: Key, recipient: bool, strength: float) -> str:
    """All that shapes a copy but its source and its message, for the record."""
    credit = hashlib.sha256(repr(sorted(credits_of(key.credit).items())).encode()).hexdigest()[:8]
    return f"strength={strength:g} recipient={recipient:d} credit={credit}"


def for_copy(picture: Picture, key: Key, message: str, recipient: bool) -> Picture:
    """What is left out gets a block with no data, so the encoder names it."""
    picture = replace(picture, metadata=metadata_for(picture.metadata, key, message, recipient))
    if not recipient or picture.alpha is None:
        return picture
    if not picture.transparent:  # some generators hide their prompt in the lowest bit of alpha
        return replace(picture, alpha=None)
    return replace(picture, pixels=picture.pixels * (picture.alpha > 0))  # what was erased is still there


@quiet_pillow()
def metadata_for(metadata: Metadata, key: Key, message: str, recipient: bool) -> Metadata:
    credits = key.without_secrets(credits_in(metadata))
    kept = _short_list(metadata, credits) if recipient else _cleaned(metadata, key, message)
    return with_credits(kept, credits_of(key.credit) | credits)


def tags_for(tags: Texts, key: Key, message: str, recipient: bool) -> tuple[Texts, list[str]]:
    """The same for a video's tags, with the names of what is left out."""
    if recipient:
        kept = {name: text for name, text in tags.items() if name.lower() in _CLIP_TAGS_KEPT}
        return key.without_secrets(kept), [_PRIVATE] * (kept != tags)
    changes = _changes(tags, key, message)
    return tags | changes, [_NAMES] * bool(changes)


def _short_list(metadata: Metadata, credits: Credits) -> Metadata:
    exif = Image.Exif()
    with suppress(*BAD_EXIF):
        old = parse_exif(metadata.exif)
        exif.update({tag: kind(old[tag]) for tag, kind in _RESOLUTION.items() if 0 < old.get(tag, 0) < 65536})
    if metadata.orientation in range(2, 9):
        exif[Tag.Orientation] = metadata.orientation
    for tag, name in ((Tag.Artist, "dc:creator"), (Tag.Copyright, "dc:rights")):
        exif.update({tag: "; ".join(credits[name]).encode()} if name in credits else {})
    blocks = [block for block in metadata.blocks if block.tag in PNG_COLOUR or block.data is None]
    if metadata.exif or metadata.xmp or metadata.iptc or len(blocks) < len(metadata.blocks):
        blocks.append(Block(_PRIVATE))
    return replace(metadata, exif=exif.tobytes() if exif else b"", xmp=b"", iptc=b"", blocks=tuple(blocks))


def _cleaned(metadata: Metadata, key: Key, message: str) -> Metadata:
    """Where a secret lies in anything but plain text, the whole part goes."""

    def safe(data: bytes) -> bool:
        text = data.replace(b"\0", b"").decode("latin-1")  # UTF-16 too
        return key.without_secrets(text) == text

    new = with_texts(metadata, _changes(texts_in(metadata), key, message))
    new = replace(
        new,
        exif=new.exif * safe(new.exif),
        iptc=new.iptc * safe(new.iptc),
        blocks=tuple(block for block in new.blocks if safe(block.data or b"")),
    )
    return new if new == metadata else replace(new, blocks=(*new.blocks, Block(_NAMES)))


def _changes(texts: Texts, key: Key, message: str) -> Texts:
    """Those of the texts that must change, as they become. A name in one graph may lie in another too."""
    check_size(texts.values())
    split = {place: split_graph(text) for place, text in texts.items()}
    old = [graph or texts[place] for place, (_, graph) in split.items()]
    new = key.without_secrets(without_names(old, message))
    return {
        place: after if isinstance(after, str) else split[place][0] + json.dumps(after)
        for place, before, after in zip(texts, old, new, strict=True)
        if after != before
    }
