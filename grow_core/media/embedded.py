"""Where a file keeps ComfyUI's graphs, and the label for AI-generated pictures."""

import json
import re
from dataclasses import replace
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from . import png
from .blocks import Block
from .metadata import Metadata
from .workflows import PRIVATE_WIDGETS, parse_graph, without_messages

_IN_EXIF = re.compile(rb"([A-Za-z_]{1,32}):(\{[^\0]*\})(?= *\0)")  # as the host writes them in a WebP
_AI_LABEL = b"""<?xpacket begin="\xef\xbb\xbf" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 Iptc4xmpExt:DigitalSourceType="http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"/>
</rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""


def new_metadata(kind: str, graphs: dict[str, Any], ai_label: bool) -> Metadata:
    """The graphs go where the editor looks for them, which in a JPEG is nowhere."""
    metadata = Metadata(kind, xmp=_AI_LABEL if ai_label else b"")
    if kind == "PNG":
        return replace(metadata, blocks=tuple(_block(name, graph) for name, graph in graphs.items()))
    if kind == "WEBP" and graphs:
        exif = Image.Exif()
        for index, (name, graph) in enumerate(graphs.items()):
            exif[Tag.Model - index] = f"{name}:{json.dumps(graph)}"
        return replace(metadata, exif=exif.tobytes())
    return metadata


def graphs_in(metadata: Metadata) -> dict[str, Any]:
    texts = [*map(_text_of, metadata.blocks), *_IN_EXIF.findall(metadata.exif)]
    graphs = ((name, parse_graph(text.decode(errors="replace"))) for name, text in texts)
    return {name.decode("latin-1"): graph for name, graph in graphs if graph is not None}


def without_earlier_messages(metadata: Metadata) -> tuple[Metadata, bool]:
    """And whether any was there. Other fields stay, since the artist's own name may be a message too."""
    graphs = graphs_in(metadata)
    if not any(name in json.dumps(graphs) for name in PRIVATE_WIDGETS):
        return metadata, False
    cleaned = without_messages(graphs)
    changed = {name.encode("latin-1"): graph for name, graph in cleaned.items() if graph != graphs[name]}

    def block(old: Block) -> Block:
        name = _text_of(old)[0]
        return _block(name.decode("latin-1"), changed[name]) if name in changed else old

    def in_place(old: re.Match[bytes]) -> bytes:
        """EXIF data holds offsets, so the length stays. A graph that has grown is left out."""
        if old[1] not in changed:
            return old[0]
        text = old[1] + b":" + json.dumps(changed[old[1]], separators=(",", ":")).encode()
        return (text if len(text) <= len(old[0]) else b"").ljust(len(old[0]))

    blocks, exif = tuple(map(block, metadata.blocks)), _IN_EXIF.sub(in_place, metadata.exif)
    return replace(metadata, blocks=blocks, exif=exif), bool(changed)


def _block(name: str, graph: Any) -> Block:
    data = name.encode("latin-1", "replace") + b"\0" + json.dumps(graph).encode()
    return Block(f"the PNG text {name!r}", b"tEXt", data)


def _text_of(block: Block) -> tuple[bytes, bytes]:
    return png.text_of(block.tag, block.data) if block.tag in png.TEXT and block.data else (b"", b"")
