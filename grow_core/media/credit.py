"""Who made a picture and who owns it, as XMP, IPTC, EXIF and PNG text say it."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from PIL.ExifTags import Base as Tag

from ..keys.credit import Credit
from .embedded import texts_in
from .metadata import Metadata
from .previews import without_properties

type Credits = dict[str, list[str]]  # by XMP's name for each field

AI_LABEL = {
    "Iptc4xmpExt:DigitalSourceType": [
        "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
    ]
}
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "cc": "http://creativecommons.org/ns#",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
_PACKET = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>""".encode()
_STRUCT = 'rdf:parseType="Resource"'
_CHARACTER_SET, _VERSION, _UTF8 = (1, 90), (2, 0), b"\x1b%G"


class _Field(NamedTuple):
    dataset: int = 0  # in IPTC's second record
    places: tuple[int | str, ...] = ()  # its EXIF tag and its PNG keywords
    inner: str = "{}"  # the XMP between its own tags
    outer: str = "{}"  # and around them


# Not a postal address, a telephone number or the terms of one client's licence, which are private.
_FIELDS = {
    "dc:creator": _Field(80, (Tag.Artist, "author", "artist"), "<rdf:Seq><rdf:li>{}</rdf:li></rdf:Seq>"),
    "dc:rights": _Field(
        116, (Tag.Copyright, "copyright"), '<rdf:Alt><rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt>'
    ),
    "xmpRights:WebStatement": _Field(118),
    "photoshop:Credit": _Field(110),
    "Iptc4xmpCore:CiUrlWork": _Field(
        outer=f"<Iptc4xmpCore:CreatorContactInfo {_STRUCT}>{{}}</Iptc4xmpCore:CreatorContactInfo>"
    ),
    "plus:LicensorURL": _Field(
        outer=f"<plus:Licensor><rdf:Seq><rdf:li {_STRUCT}>{{}}</rdf:li></rdf:Seq></plus:Licensor>"
    ),
    **dict.fromkeys(("xmpRights:Marked", "cc:license", "plus:DataMining", *AI_LABEL), _Field()),
}


def credits_of(credit: Credit) -> Credits:
    texts = {
        "dc:creator": credit.creator,
        "dc:rights": credit.copyright,
        "xmpRights:WebStatement": credit.link,
    }
    return {name: [text] for name, text in texts.items() if text} | (AI_LABEL if credit.ai_label else {})


def credits_in(metadata: Metadata) -> Credits:
    """XMP outranks IPTC, and that the rest. IPTC's contact, often a telephone number, is left."""
    texts = {
        place[1].lower() if isinstance(place, tuple) else place: text.encode(errors="surrogateescape")
        for place, text in texts_in(metadata).items()
    }
    datasets, credits = list(_datasets(metadata.iptc)), {}
    for name, field in _FIELDS.items():
        values = [
            value for number, value in datasets if number == (2, field.dataset) and number[1] not in (0, 118)
        ]
        values = values or [texts[place] for place in field.places if texts.get(place, b"").strip(b" \0")][:1]
        credits[name] = list(filter(None, map(_text, values)))
    return {name: values for name, values in (credits | _in_xmp(metadata.xmp)).items() if values}


def with_credits(metadata: Metadata, credits: Credits) -> Metadata:
    """Adds to the XMP and the IPTC data what each lacks."""
    return replace(metadata, xmp=_xmp_with(metadata.xmp, credits), iptc=_iptc_with(metadata.iptc, credits))


def _in_xmp(xmp: bytes) -> Credits:
    """A property is an element, which may hold a list, or an attribute."""
    elements, credits = [], dict[str, list[str]]()
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        elements = [] if b"<!DOCTYPE" in xmp else list(ElementTree.fromstring(xmp.strip(b"\0 \r\n")).iter())
    for name in _FIELDS:
        prefix, local = name.split(":")
        tag = f"{{{_NAMESPACES[prefix]}}}{local}"
        for element in (each for each in elements if each.tag == tag or tag in each.attrib):
            texts = [*element.itertext(), element.get(f"{{{_RDF}}}resource", "")]
            values = [text.strip() for text in (texts if element.tag == tag else [element.attrib[tag]])]
            if values := list(filter(None, values)):
                credits.setdefault(name, values if name == "dc:creator" else values[:1])
    return credits


def _xmp_with(xmp: bytes, credits: Credits) -> bytes:
    present, body = _in_xmp(xmp), ""
    for name in (name for name in credits if name not in present):
        field, value = _FIELDS[name], "</rdf:li><rdf:li>".join(map(escape, credits[name]))
        body += field.outer.format(f"<{name}>{field.inner.format(value)}</{name}>")
        xmp = without_properties(xmp, name.encode())  # an empty one
    if not body:
        return xmp
    namespaces = "".join(f' xmlns:{name}="{uri}"' for name, uri in _NAMESPACES.items() if f"<{name}:" in body)
    added = f'<rdf:Description rdf:about=""{namespaces}>{body}</rdf:Description></rdf:RDF>'.encode()
    longer = xmp.replace(b"</rdf:RDF>", added, 1)
    return longer if credits.keys() <= _in_xmp(longer).keys() else _PACKET.replace(b"</rdf:RDF>", added)


def _iptc_with(iptc: bytes, credits: Credits) -> bytes:
    old = [(number, value) for number, value in _datasets(iptc) if value.strip()]
    wanted = {(2, _FIELDS[name].dataset): values for name, values in credits.items() if _FIELDS[name].dataset}
    new = [(number, text.encode()) for number in wanted.keys() - dict(old) for text in wanted[number]]
    if not new:
        return iptc
    datasets = [(_CHARACTER_SET, _UTF8), (_VERSION, b"\0\4"), *new]
    for number, value in old:  # its texts become UTF-8 as ours are
        if number not in (_CHARACTER_SET, _VERSION):
            datasets.append((number, _decoded(value).encode() if _VERSION < number < (2, 200) else value))
    datasets.sort(key=lambda each: each[0])
    return b"".join(
        struct.pack(">3BH", 28, *number, len(value[:32767])) + value[:32767] for number, value in datasets
    )


def _datasets(iptc: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    place = 0
    while len(head := iptc[place : place + 5]) == 5 and head[0] == 28 and head[3] < 128:
        size = int.from_bytes(head[3:])
        yield (head[1], head[2]), iptc[place + 5 : place + 5 + size]
        place += 5 + size


def _text(value: bytes) -> str:
    return re.sub(r"[\0-\x20\ufffe\uffff]+", " ", _decoded(value)).strip()


def _decoded(value: bytes) -> str:
    """EXIF and IPTC seldom name their character set."""
    with suppress(UnicodeDecodeError):
        return value.decode()
    return value.decode("cp1252", "replace")
