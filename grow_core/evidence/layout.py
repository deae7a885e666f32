"""Draws a report as one page, with no script, that loads nothing.

`verify` draws a page again and compares the two, so this is a stored format: any change to what it writes
needs a new `FORMAT`, with this one kept for the pages that are out there.
"""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from html import escape

from .report import Corners, Finding, Original, Report, Seal
from .statement import UNKNOWN, UNMARKED, climb

FORMAT = 1
JPEG, WEBP, OTHER = "image/jpeg", "image/webp", "application/octet-stream"
type Files = Mapping[str, tuple[str, bytes]]  # each one's type and bytes, by its hash

_UNSEEN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MONTHS = "January February March April May June July August September October November December"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
@page { margin: 14mm }
body { font: 15px/1.4 system-ui, sans-serif; color: #111; background: #fff; max-width: 820px;
  margin: 1em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.4em; margin: 0 } h2 { font-size: 1.15em; margin: 1.3em 0 .3em; break-after: avoid }
p, ul { margin: .4em 0 } ul { padding-left: 1.3em } bdi { white-space: pre-wrap }
.finding { border: 2px solid #111; padding: .5em .8em; font-size: 1.1em; margin: .7em 0; break-after: avoid }
.doubt { border-style: dashed } .files { position: absolute; height: 0; width: 0 }
.pair, .several { display: grid; grid-template-columns: 1fr 1fr; gap: 1em; align-content: start }
.several { font-size: .8em } figure { margin: 0; min-width: 0 } figcaption { margin-top: .3em }
figure > svg { display: block; width: 100%; max-height: 18em }
polygon { fill: none; vector-effect: non-scaling-stroke; stroke: #fff; stroke-width: 5 }
polygon + polygon { stroke: #d0021b; stroke-width: 2.5 }
table { border-collapse: collapse; width: 100%; margin-top: .7em; table-layout: fixed }
th, td { text-align: left; vertical-align: top; padding: .2em .5em .2em 0; border-top: 1px solid #bbb }
th { width: 28%; font-weight: 600 } tr, li, figure, section { break-inside: avoid }
pre, .notice { white-space: pre-wrap; user-select: all; border: 1px solid #bbb; padding: .6em .8em }
pre, code { font-size: .8em }
@media print { body { font-size: 9.5pt; margin: 0; padding: 0 } }
"""
_NOT_THEIRS = "This page does not show that the picture is theirs."
_FINDINGS = {
    "work": "This copy carries {whose} invisible mark, and shows a {what} that they recorded on {day}.",
    "candidates": "This copy carries {whose} invisible mark, and shows one of {count} {what}s that they "
    "recorded. These look so alike that the copy does not tell which.",
    "resembles": "No mark was read in this copy. It looks like a {what} on {whose} record: "
    "compare them by eye.",
    "unrecorded": "This copy carries {whose} mark, on a picture that they have no record of marking. Their "
    f"record may be incomplete, or someone may have copied the mark. {_NOT_THEIRS}",
    "unchecked": f"This copy carries {{whose}} mark, too worn to look its picture up. {_NOT_THEIRS}",
    "damaged": f"This copy carries {{whose}} mark, but their record could not be read. {_NOT_THEIRS}",
}
_STAMPED = """<p>A time stamp proves that they held the recorded picture by its date. It does not prove who
made it. The end of this page says how anyone can check it.</p>"""
_UNSTAMPED = "<p>There is no time stamp, so these dates are their own word.</p>"
_LIMITS = """<h2>What this page does not prove</h2><ul>
<li>It does not prove who made the picture, or who owns its copyright. Anyone can mark, record and stamp any
picture.</li>
<li>A mark can be copied from one picture onto another, so compare the pictures with your own eyes. Only the
outlined area was matched, and small changes inside it would not be noticed.</li>
<li>It does not show who made or posted the copy, or whether they had permission. A recipient's name tells
whose copy the mark came from, and not who passed it on.</li>
<li>A time stamp covers the recorded picture, its file's hash, its message and its key. Everything else here
comes from the key holder's own computer, and nobody else has certified it.</li>{}</ul>"""
_TIMED = """<li>The copy is a clip. Its times come from sampled frames, so they can be a little out.</li>"""
_NOTICE = """<section><h2>Notice text</h2>
<p>For the sender to complete, and paste into a site's form. Keep a statement only if it is true: it may be
made under penalty of perjury.</p>
<div class="notice">I ask you to remove this copy of my work: {copy}
My original is here: {original}
The attached report sets the two side by side.{stamp}

[ ] I own the copyright in this work, or am authorised to act for its owner.
[ ] I believe in good faith that this use is not authorised by the owner, its agent or the law.
[ ] The information in this notice is accurate, and I say so under penalty of perjury.

Name: {name}
Address, telephone and e-mail: [your contact details]
Signature and date: [sign here]</div></section>"""
_CHECKING = """<h2>How to check the time stamp</h2>
<p>This needs no key. Save this very file as <code>page.html</code>. With GROW installed, run
<code>grow-watermark verify page.html</code>, which also checks that the page shows what was stamped.</p>
<p>Or use OpenSSL alone. Get the authority's root certificate from its own site, never from whoever sent this
page, and save it as <code>authority.pem</code>. The commands below must print “Verification: OK” and the
stamp's date. Then open the <code>picture-N.webp</code> that they write, and any <code>message-N.txt</code>:
these are what was stamped.</p>
<pre>part() {{
  grep -o "id=.f$1. href=.data:[a-z][^ ]*" page.html | cut -d, -f2 | tr -d '"' | openssl base64 -d -A
}}
sha() {{ openssl dgst -sha256 -r | cut -c1-64; }}
{}</pre>"""


def draw(report: Report, files: Files) -> str:
    claim, findings = report.claim, report.findings
    sealed = [(each, each.seal) for finding in findings for each in finding.originals if each.seal]
    links = {"Claimed by": claim.name, "Their original": claim.original_link, "The copy": claim.copy_link}
    copy = {
        "File": _text(report.name),
        "Size": _size(report.size),
        "Length": _text(report.length),
        "SHA-256": _code(report.sha256),
    }
    commands = "\n".join(_commands(*each, n, files) for n, each in enumerate(sealed, 1))
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="grow-report-{FORMAT}" content="{escape(json.dumps(asdict(report)))}">
<title>Picture report</title><style>{_STYLE}</style></head><body>
<svg class="files" aria-hidden="true"><defs>{"".join(_file(hash, *files[hash]) for hash in sorted(files))}
</defs></svg>
<h1>Picture report</h1>
{"".join(_summary(finding, report, files) for finding in findings)}
{_table({name: _text(value) for name, value in links.items()} | {"Report made": _date(report.made)})}
{_LIMITS.format(_TIMED if report.length else "")}
{_notice(report) if any(links.values()) and any(finding.originals for finding in findings) else ""}
<h2>The copy that was examined</h2>{_table(copy)}
{"".join(map(_detail, findings))}
{_CHECKING.format(escape(commands)) if sealed else ""}
</body></html>
"""


def message_of(original: Original, files: Files) -> str | None:
    """Its file starts with a line of salt."""
    file = files.get(original.statement.message)
    return None if file is None else file[1].decode().split("\n", 1)[1]


def _summary(finding: Finding, report: Report, files: Files) -> str:
    originals = finding.originals
    only = originals[0] if len(originals) == 1 else None
    sentence = _FINDINGS[finding.kind].format(
        whose=f"{_text(report.claim.name)}'s" if report.claim.name else "the key holder's",
        what="clip" if originals and originals[0].moment else "picture",
        day=only and _day(only.statement.recorded),
        count=len(originals),
    )
    where = f", at {_text(finding.moment)}" if finding.moment else ""
    caption = f"<b>The copy{where}.</b> The outline shows {'what matched' if originals else 'the mark'}."
    recorded = "".join(_original(each, "The" if only else "A") for each in originals)
    facts = {
        "What matched": only and f"{only.share:.0%} of the recorded picture",
        "When it shows": _text(finding.times),
        "Message in the mark": None if finding.kind == "resembles" else _message(finding, files),
        "Author's own mark": _quoted(finding.author),
    }
    style = "finding" if finding.kind in ("work", "candidates") else "finding doubt"
    return (
        f'<p class="{style}"><b>{sentence}</b></p>'
        f"""<div class="pair">{f'<div class="several">{recorded}</div>' if originals[1:] else recorded}"""
        f"{_figure(finding.picture, report.size, finding.outline, caption)}</div>"
        f"{_STAMPED if any(each.seal for each in originals) else _UNSTAMPED * bool(originals)}{_table(facts)}"
    )


def _original(original: Original, article: str) -> str:
    statement, seal = original.statement, original.seal
    what = f"clip at {_text(original.moment)}" if original.moment else "picture"
    how = "Recorded, without a mark," if statement.message == UNMARKED else "Marked and recorded"
    caption = f"<b>{article} recorded {what}</b>, as a thumbnail.<br>{how} on {_date(statement.recorded)}."
    stamp = f"<br><b>Time-stamped on {_date(seal.time)}</b> by {_text(seal.signer)}." if seal else ""
    return _figure(statement.thumbnail, original.size, original.part, caption + stamp)


def _message(finding: Finding, files: Files) -> str | None:
    """What a statement binds comes first, so that a page cannot show another message beside its stamp."""
    stated = {message_of(each, files) for each in finding.originals} - {None}
    if stated:
        return ", ".join(sorted(filter(None, map(_quoted, stated))))
    if finding.withheld or any(each.statement.message != UNKNOWN for each in finding.originals):
        return "Left off this page"
    return _quoted(finding.message) or "Unreadable"


def _notice(report: Report) -> str:
    claim = report.claim
    seals = [each.seal for finding in report.findings if finding.kind == "work" for each in finding.originals]
    stamp = next((f" A time stamp shows that I held it by {_day(seal.time)}." for seal in seals if seal), "")
    return _NOTICE.format(
        copy=_text(claim.copy_link) or "[link to the copy]",
        original=_text(claim.original_link) or "[link to your original]",
        name=_text(claim.name) or "[your full name]",
        stamp=stamp,
    )


def _detail(finding: Finding) -> str:
    mark = {
        "Key's public fingerprint": _code(finding.key),
        "Chance of the mark by luck": None if finding.p_value is None else _chance(finding.p_value),
        "How the copy differs": _text(finding.geometry),
    }
    originals = (
        {
            "Recorded file": _text(each.name),
            "Recorded size": _size(each.size),
            "Recorded file's SHA-256": each.statement.file != UNKNOWN and _code(each.statement.file),
            "Similarity": f"{each.similarity:.2f}, where 1 is perfect and 0 unrelated",
        }
        for each in finding.originals
    )
    title = "The likeness" if finding.kind == "resembles" else "The mark"
    return f"<h2>{title}</h2>{_table(mark)}{''.join(map(_table, originals))}"


def _commands(original: Original, seal: Seal, number: int, files: Files) -> str:
    """They hold hashes and dates alone, and none of a user's text."""
    statement, shown = original.statement, {original.statement.thumbnail: f"picture-{number}.webp"}
    if statement.message in files:
        shown[statement.message] = f"message-{number}.txt"
    text = statement.text
    for hash, file in shown.items():
        text = text.replace(hash, f"$(sha < {file})")
    steps = zip(climb(statement, seal.path), seal.path, strict=False)
    joins = (f"$h {other}" if ours < other else f"{other} $h" for ours, other in steps)
    moment = int(datetime.fromisoformat(seal.time).timestamp())
    lines = [
        *(f"part {hash} > {file}" for hash, file in (shown | {seal.reply: "stamp.tsr"}).items()),
        f"cat > statement.txt <<END\n{text}END\nh=$(sha < statement.txt)",
        *(f"h=$(printf %s {pair} | sha)" for pair in joins),
        "printf %s $h > root.txt",
        f"openssl ts -verify -data root.txt -in stamp.tsr -CAfile authority.pem -attime {moment}",
        "openssl ts -reply -in stamp.tsr -text | grep 'Time stamp'",
    ]
    return "\n".join(lines)


def _chance(p_value: float) -> str:
    for power, words in ((12, "a trillion"), (9, "a billion")):
        if p_value < 10**-power:
            return f"Less than 1 in {words}"
    return "At most 1 in a million"


def _day(time: str) -> str:
    day = datetime.fromisoformat(time)
    return f"{day.day} {_MONTHS.split()[day.month - 1]} {day.year}"


def _date(time: str) -> str:
    return f"{_day(time)} at {datetime.fromisoformat(time):%H:%M} UTC"


def _size(size: list[int]) -> str:
    return f"{size[0]:d} × {size[1]:d} pixels"


def _text(text: str | None) -> str:
    """A user's, which can neither be markup nor reorder what stands beside it."""
    return f"<bdi>{escape(_UNSEEN.sub('\ufffd', text))}</bdi>" if text else ""


def _quoted(message: str | None) -> str | None:
    return None if message is None else f"“{_text(message)}”" if message else "None: the mark has no words"


def _code(text: str | None) -> str:
    return f"<code>{_text(text)}</code>" if text else ""


def _table(rows: Mapping[str, object]) -> str:
    lines = (f"<tr><th>{name}</th><td>{cell}</td></tr>" for name, cell in rows.items() if cell)
    return f"<table>{''.join(lines)}</table>"


def _figure(picture: str, size: list[int], corners: Corners, caption: str) -> str:
    extent = f"{size[0]:d} {size[1]:d}"
    outline = f'<polygon points="{" ".join(f"{x:d},{y:d}" for x, y in corners)}"/>' * 2
    return (
        f'<figure><svg viewBox="0 0 {extent}" role="img" preserveAspectRatio="xMinYMin">'
        f'<svg viewBox="0 0 {extent}"><use href="#f{escape(picture)}" transform="scale({extent})"/>{outline}'
        f"</svg></svg><figcaption>{caption}</figcaption></figure>"
    )


def _file(hash: str, kind: str, data: bytes) -> str:
    source = f'id="f{hash}" href="data:{kind};base64,{b64encode(data).decode()}"'
    if kind == OTHER:
        return f"\n<a {source} ></a>"
    return f'\n<image {source} width="1" height="1" preserveAspectRatio="none"/>'
