"""One self-contained page that sets a copy beside the recorded picture, for a moderator to judge."""

import hashlib
import io
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..clips.reading import read_clip
from ..clips.result import ClipMatch, ClipReading, when
from ..disk import now
from ..embed.copies import checked_alpha, flattened
from ..embed.inspection import read_any
from ..errors import GrowError
from ..keys.key import Key
from ..media.clips import is_clip, open_clip
from ..media.pictures import open_picture
from ..reading.result import Match, Reading
from ..record.work import INNOCENT, UNRECORDED, Work
from ..signal.clip import Clip, clock
from ..signal.geometry import Box
from ..signal.pixels import to_image

_LONGEST_SIDE = 1400  # pixels of the copy, as it is embedded
_UNSEEN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
@page { margin: 12mm }
body { font: 9pt/1.35 system-ui, sans-serif; color: #111; background: #fff; max-width: 180mm;
  margin: 2em auto; padding: 0 1em }
@media print { body { margin: 0 auto; padding: 0 } }
h1 { font-size: 16pt; margin: 0 } h2 { font-size: 11.5pt; margin: 1em 0 .3em; break-after: avoid }
p, ul { margin: .3em 0 } ul { padding-left: 1.3em }
.finding { border: 2px solid #111; padding: .5em .8em; font-size: 11pt; margin: .8em 0 }
.doubt { border-style: dashed }
.pair { display: flex; gap: 5mm; break-inside: avoid }
figure { flex: 1; margin: 0; min-width: 0 } figcaption { font-size: 9pt; margin-top: .2em }
svg { display: block; width: 100%; max-height: 58mm }
polygon { fill: none; vector-effect: non-scaling-stroke; stroke: #fff; stroke-width: 5 }
polygon + polygon { stroke: #d0021b; stroke-width: 2.5 }
table { border-collapse: collapse; width: 100%; margin-top: .6em; table-layout: fixed; font-size: 9pt }
tr, li { break-inside: avoid }
th, td { text-align: left; vertical-align: top; padding: .15em .5em .15em 0; border-top: 1px solid #bbb;
  overflow-wrap: anywhere }
th { width: 28%; font-weight: 600 } bdi { white-space: pre-wrap } code { font-size: 8pt }
"""
_PROVES = """<h2>What this shows</h2><ul>
<li>The copy carries an invisible mark that was made with this key. The chance that a picture made without it
would match so well by luck is at most the figure above.</li>{recorded}</ul>
<h2>What it does not prove</h2><ul>
<li>A mark alone does not prove whose picture this is: it can be copied from one picture onto another.
Compare the pictures with your own eyes.</li>
<li>It does not prove who created the picture, or who owns its copyright. Anyone can mark any picture with a
key of their own.</li>
<li>It does not show who made or posted the copy, or whether they had permission. A recipient's name tells
whose copy the mark came from, and not who passed it on.</li>
<li>The dates and this page come from the key holder's own computer. Nobody else has certified them, and they
could have been altered. A dated post or email that holds the marked file would support them.</li></ul>"""
_RECORDED = """<li>Where a recorded picture is shown, the copy's outlined area resembles a picture that was
marked with that same key and message. The rest of the copy was not matched, and small changes inside the area
would not be noticed.</li>"""
_TIMED = """<li>The copy is a clip. Only the frame that is shown was compared with the record. The times come
from sampled frames, so they can leave out a worn part, or span a short unmarked one.</li>"""


def evidence_of_file(path: Path | str, keys: Key | Sequence[Key]) -> tuple[Reading, str | None]:
    """The file's reading, and its page if it has a mark."""
    name = Path(path).name
    if is_clip(path):
        with open_clip(path) as clip:
            timed = read_clip(clip, keys)
            return timed, clip_evidence_page(clip, keys, timed, name, _sha256(path)) if timed.found else None
    picture = open_picture(path)
    reading = read_any(picture.pixels, keys, alpha=picture.opacity)
    if not reading.found:
        return reading, None
    return reading, evidence_page(picture.pixels, keys, name, _sha256(path), picture.opacity, reading)


def _sha256(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def evidence_page(
    pixels: Tensor,
    keys: Key | Sequence[Key],
    name: str | None = None,
    sha256: str | None = None,
    alpha: Tensor | None = None,
    reading: Reading | None = None,
    device: torch.device | None = None,
) -> str:
    """HTML for a (3, H, W) copy. `name` and `sha256` are its file's. It is read unless `reading` is given."""
    reading = reading or read_any(pixels, keys, device=device, alpha=alpha)
    copy = _image_data(pixels, checked_alpha(alpha, pixels))
    return _page(reading, keys, {0: copy}, (pixels.shape[2], pixels.shape[1]), name, sha256)


def clip_evidence_page(
    clip: Clip, keys: Key | Sequence[Key], reading: ClipReading, name: str | None, sha256: str | None
) -> str:
    """Each match is shown by the frame that was compared with the record."""
    frames = sorted({match.frame for match in reading.matches})
    copies = {index: _image_data(clip.picture(index), None) for index in frames}
    return _page(reading, keys, copies, clip.size[::-1], name, sha256)


def _page(
    reading: Reading,
    keys: Key | Sequence[Key],
    copies: dict[int, bytes],
    size: tuple[int, int],
    name: str | None,
    sha256: str | None,
) -> str:
    """`copies` has a JPEG of each frame that is shown. A picture is frame 0."""
    if not reading.found:
        raise GrowError(f"No mark was found, so there is no evidence to show. {reading.advice or ''}".strip())
    by_name = {key.name: key for key in ([keys] if isinstance(keys, Key) else keys)}
    images = "".join(_image(copy, "jpeg", size, f"copy-{frame}") for frame, copy in copies.items())
    sections = [_section(match, by_name[match.key], size, sha256) for match in reading.matches]
    about = {"File": name and _text(_base_name(name)), "Size": f"{size[0]} × {size[1]} pixels"}
    proves = _RECORDED * any(match.work for match in reading.matches)
    if isinstance(reading, ClipReading):
        about["Length"], proves = clock(reading.duration), proves + _TIMED
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Watermark report</title><style>{_STYLE}</style></head><body>
<svg style="height:0" aria-hidden="true"><defs>{images}</defs></svg>
<h1>Watermark report</h1><p>Made with GROW on {_date(now())}.</p>
{"".join(sections)}
<h2>The copy that was examined</h2>{_table(about | {"SHA-256": sha256 and f"<code>{_text(sha256)}</code>"})}
{_PROVES.format(recorded=proves)}
</body></html>
"""


def _section(match: Match, key: Key, size: tuple[int, int], sha256: str | None) -> str:
    work = match.work
    thumbnail = key.record.thumbnail(work.id) if work else None
    timed = match if isinstance(match, ClipMatch) else None
    copy = f'<use href="#copy-{timed.frame if timed else 0}"/>'
    which = f"The copy, at {clock(timed.time)}." if timed else "The copy."
    facts = {
        "Message in the mark": _message(match),
        "When the mark shows": when(timed.times) if timed else None,
        "Message first used": match.first_marked and _date(match.first_marked),
        "Key's public fingerprint": key.fingerprint,
        "Chance of a match by luck": _chance(match.p_value),
        "How the copy differs": _text(match.geometry),
    }
    if work is None or thumbnail is None:
        shown = _figure(copy, size, match.region, f"{which} The mark lies in the outline.")
        return f'<p class="finding doubt">{_doubt(match)}</p><div class="pair">{shown}</div>{_table(facts)}'
    kept = work.width, work.height
    subject = "picture" if work.moment is None else f"clip at {clock(work.moment)}"
    figures = (
        _figure(
            _image(thumbnail, "webp", kept, f"work-{work.id}"),
            kept,
            Box(*work.part).corners.tolist(),
            f"The recorded {subject}, from a small thumbnail kept when it was marked.",
        ),
        _figure(copy, size, work.area, f"{which} The outlines show the matched area."),
    )
    finding = (
        f"<b>This copy carries the key holder's mark, and shows a {'clip' if work.clip else 'picture'} that "
        f"they recorded marking on {_date(work.recorded)}.</b>"
    )
    table = _table(_work_facts(work, sha256) | facts)
    return f'<p class="finding">{finding}</p><div class="pair">{"".join(figures)}</div>{table}'


def _doubt(match: Match) -> str:
    if match.caution == UNRECORDED:
        finding = "is on a picture that they have no record of marking"
        why = f"{INNOCENT} Or someone copied the mark onto it."
    else:
        finding, why = "is too worn to look its picture up in their record", ""
    return (
        f"<b>The key holder's mark {finding}. This page does not show that the picture is theirs.</b> {why}"
    )


def _work_facts(work: Work, sha256: str | None) -> dict[str, str | None]:
    share = Box(*work.part).area / (work.width * work.height)
    same = " The copy is this very file." if sha256 and sha256 == work.sha256 else ""
    return {
        "Recorded file": work.name and _text(_base_name(work.name)),
        "Recorded size": f"{work.width} × {work.height} pixels",
        "Recorded file's SHA-256": work.sha256 and f"<code>{work.sha256}</code>{same}",
        "Matched area": f"{share:.0%} of the recorded picture, with a similarity of {work.similarity:.2f} "
        "(1 is perfect, 0 unrelated)",
    }


def _message(match: Match) -> str:
    if match.message is None:
        return f"Known only by its fingerprint, {match.fingerprint}" if match.fingerprint else "Unreadable"
    return f"“{_text(match.message)}”" if match.message else "None: the mark was made without a message"


def _chance(p_value: float) -> str:
    for power, words in ((12, "a trillion"), (9, "a billion")):
        if p_value < 10**-power:
            return f"Less than 1 in {words}"
    return "At most 1 in a million"


def _date(time: str) -> str:
    return f"{time[:10]} at {time[11:16]} UTC"


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _text(text: str) -> str:
    """A user's, which can neither be markup nor reorder what stands beside it."""
    plain = _UNSEEN.sub("\N{REPLACEMENT CHARACTER}", text)
    return f"<bdi>{escape(plain)}</bdi>"


def _table(rows: dict[str, str | None]) -> str:
    lines = (f"<tr><th>{name}</th><td>{cell}</td></tr>" for name, cell in rows.items() if cell)
    return f"<table>{''.join(lines)}</table>"


def _figure(picture: str, size: tuple[int, int], corners: Iterable[Sequence[float]], caption: str) -> str:
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in corners)
    frame = f'viewBox="0 0 {size[0]} {size[1]}"'
    outline = f'<polygon points="{points}"/>' * 2
    return (
        f'<figure><svg {frame} role="img" preserveAspectRatio="xMinYMin">'
        f"<svg {frame}>{picture}{outline}</svg></svg><figcaption>{caption}</figcaption></figure>"
    )


def _image(data: bytes, kind: str, size: tuple[int, int], id: str) -> str:
    source = f"data:image/{kind};base64,{b64encode(data).decode()}"
    return (
        f'<image id="{id}" width="{size[0]}" height="{size[1]}" preserveAspectRatio="none" href="{source}"/>'
    )


def _image_data(pixels: Tensor, alpha: Tensor | None) -> bytes:
    """A new JPEG, with none of the file's metadata."""
    image, file = to_image(pixels if alpha is None else flattened(pixels, alpha)), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    image.save(file, "JPEG", quality=88)
    return file.getvalue()
