"""The texts that a still's metadata holds, and ComfyUI's graphs among them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from . import png
from .blocks import COMMENT, Block
from .metadata import Metadata
from .previews import BAD_EXIF, RawText, parse_exif
from .workflows import parse_graph

type Texts = dict[Any, str]  # by where each lies

# What comes before a graph: a name, as the host writes in a WebP, or the character set of an EXIF comment.
_PREFIX = re.compile(r"(?:ASCII\0{3}|\0{8})?(?:(\w{1,32}):)?")
_WIDE = b"UNICODE\0"


def new_metadata(kind: str, graphs: dict[str, Any]) -> Metadata:
    """The graphs go where the editor looks for them, which in a JPEG is nowhere."""
    if kind == "PNG":
        return Metadata(kind, blocks=tuple(_block(name, json.dumps(each)) for name, each in graphs.items()))
    exif = Image.Exif()
    for index, (name, graph) in enumerate(graphs.items() if kind == "WEBP" else ()):
        exif[Tag.Model - index] = f"{name}:{json.dumps(graph)}"
    return Metadata(kind, exif=exif.tobytes() if exif else b"")


def split_graph(text: str) -> tuple[str, dict[str, Any] | None]:
    """What comes before a text's graph, and the graph. Some packs wrap both graphs, as text, in one."""
    prefix = _PREFIX.match(text)[0]  # type: ignore[index]
    graph = parse_graph(text.removeprefix(prefix).rstrip("\0"))
    return prefix, graph and {
        name: (isinstance(part, str) and parse_graph(part)) or part for name, part in graph.items()
    }


def prompt_in(texts: Texts) -> Any:
    """The graph that made a file, as it was queued."""
    for place, text in texts.items():
        prefix, graph = split_graph(text)
        if graph and "prompt" in f"{place}{prefix}".lower():
            return graph
        if graph and isinstance(graph.get("prompt"), dict):
            return graph["prompt"]
    return None


def texts_in(metadata: Metadata) -> Texts:
    """Those of PNG chunks, comments, EXIF and XMP. Bytes that are not UTF-8 survive `with_texts`."""
    found: dict[Any, bytes] = {"xmp": metadata.xmp}
    for index, block in enumerate(metadata.blocks):
        if block.data and block.tag in (*png.TEXT, COMMENT):
            keyword, text = (b"", block.data) if block.tag == COMMENT else png.text_of(block.tag, block.data)
            found[index, keyword.decode("latin-1")] = text
    with suppress(*BAD_EXIF):
        found |= {tag: _narrow(tags[tag]) for tags, tag in _exif_texts(parse_exif(metadata.exif))}
    return {place: text.decode(errors="surrogateescape") for place, text in found.items()}


def with_texts(metadata: Metadata, texts: Texts) -> Metadata:
    """With new texts at some of the places that `texts_in` gave."""
    data = {place: text.encode(errors="surrogateescape") for place, text in texts.items()}
    blocks = list(metadata.blocks)
    for index, keyword in (place for place in texts if isinstance(place, tuple)):
        new = data[index, keyword]
        blocks[index] = _block(keyword, new) if keyword else replace(blocks[index], data=new)
    if any(isinstance(place, int) for place in texts):  # only then, since rewriting can break a maker's note
        exif, metadata = parse_exif(metadata.exif), replace(metadata, exif=b"")
        for tags, tag in (each for each in _exif_texts(exif) if each[1] in data):
            tags[tag] = RawText(data[tag], "latin-1") if isinstance(tags[tag], str) else data[tag]
        with suppress(*BAD_EXIF):
            metadata = replace(metadata, exif=exif.tobytes())
    return replace(metadata, blocks=tuple(blocks), xmp=data.get("xmp", metadata.xmp))


def _exif_texts(exif: Image.Exif) -> Iterator[tuple[Any, int]]:
    for tags in (exif, exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}):
        yield from [(tags, tag) for tag in tags if isinstance(tags[tag], bytes | str)]


def _narrow(value: bytes | RawText) -> bytes:
    """An EXIF comment may be UTF-16, as A1111 writes it."""
    value = value.encode() if isinstance(value, str) else value
    if not value.startswith(_WIDE):
        return value
    wide = value.removeprefix(_WIDE)
    return bytes(8) + wide.decode("utf-16be" if wide.startswith(b"\0") else "utf-16le", "replace").encode()


def _block(keyword: str, text: str | bytes) -> Block:
    name, data = keyword.encode("latin-1", "replace"), text.encode() if isinstance(text, str) else text
    tag, gap = (b"tEXt", 1) if data.isascii() else (b"iTXt", 5)
    return Block(f"the PNG text {keyword!r}", tag, name + bytes(gap) + data)
