"""Checks an evidence page, with no key and no record."""

import hashlib
import json
import re
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from html import unescape
from pathlib import Path

from ..disk import explained
from ..errors import GrowError
from .layout import FORMAT, JPEG, OTHER, WEBP, Files, draw, message_of
from .report import Original, Report, Seal, report_from
from .statement import UNKNOWN, climb, digest

_MAX_PAGE = 100 << 20
_CHECK = "Check its name"
_REPORT = re.compile(r'<meta name="grow-report-(\d+)" content="([^"]*)">')
_FILE = re.compile(rf'href="data:({JPEG}|{WEBP}|{OTHER});base64,([^"]*)"')
_ALTERED = (
    "This page was altered after it was made. If a browser saved it, ask for the file as it was written."
)


class NotVerifiedError(GrowError):
    """The page could be read, and proves nothing."""


@dataclass(frozen=True)
class Stamped:
    """A picture on the page that an authority's signature covers."""

    time: str  # by which it was held; ISO 8601, UTC
    signer: str
    key: str  # its fingerprint
    sha256: str | None  # of its file
    message: str | None  # None if the page leaves it off, or the picture has no mark


def verify_page(
    page: Path | str, file: Path | str | None = None, trust: Sequence[Path | str] = ()
) -> list[Stamped]:
    """What the page's time stamps prove. With `file`, only of that file, which must be a stamped one.

    `trust` names root certificates to accept besides Mozilla's. Raises NotVerifiedError if any check fails.
    """
    report, files = _read(page)
    originals = [each for finding in report.findings for each in finding.originals]
    proven = [_check(each, each.seal, files, trust) for each in originals if each.seal]
    if not proven:
        raise NotVerifiedError("This page has no time stamp, so its dates are only its maker's word.")
    if file is None:
        return proven
    with explained(f"open {file}", _CHECK), open(file, "rb") as opened:
        sha256 = hashlib.file_digest(opened, "sha256").hexdigest()
    if same := [each for each in proven if each.sha256 == sha256]:
        return same
    which = (
        "It is the copy that the page examined." if sha256 == report.sha256 else "Saving anew changes a file."
    )
    raise NotVerifiedError(
        f"The page's time stamp is sound, but {file} is not the file that it covers. {which}"
    )


def _read(page: Path | str) -> tuple[Report, Files]:
    """The page must be just what its report draws, so that it can show nothing but what is checked."""
    with explained(f"open {page}", _CHECK):
        if Path(page).stat().st_size > _MAX_PAGE:
            raise GrowError(f"{page} is over the limit of {_MAX_PAGE >> 20} MB, so it is no evidence page.")
        text = Path(page).read_text("utf-8-sig", errors="replace")
    if not (held := _REPORT.search(text)):
        raise NotVerifiedError(
            f"{page} holds no time stamp. Only the .html file that GROW wrote can be checked."
        )
    if held[1] != str(FORMAT):
        raise GrowError(f"{page} comes from a later release of GROW. Update GROW to check it.")
    try:
        report = report_from(json.loads(unescape(held[2])))
        files = {digest(data := b64decode(coded)): (kind, data) for kind, coded in _FILE.findall(text)}
        if draw(report, files).strip() == text.strip() and _is_whole(report, files):
            return report, files
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        pass
    raise NotVerifiedError(_ALTERED)


def _is_whole(report: Report, files: Files) -> bool:
    for finding in report.findings:
        pictures = [finding.picture, *(each.statement.thumbnail for each in finding.originals)]
        replies = [each.seal.reply for each in finding.originals if each.seal]
        if not files.keys() >= {*pictures, *replies}:
            return False
        if any(each.statement.key != finding.key for each in finding.originals):
            return False
    return True


def _check(original: Original, seal: Seal, files: Files, trust: Sequence[Path | str]) -> Stamped:
    from .authority import check_signature

    statement = original.statement
    signature = check_signature(files[seal.reply][1], climb(statement, seal.path)[-1].encode(), trust)
    if signature is None or (signature.time, signature.signer) != (seal.time, seal.signer):
        raise NotVerifiedError("The time stamp does not match this page's picture, dates or message.")
    if not signature.trusted:
        raise NotVerifiedError(
            f"The time stamp is signed as “{signature.signer}”, but no trusted root vouches for that. If you "
            "trust that authority, get its root certificate from its own site, and pass it with --trust."
        )
    sha256 = None if statement.file == UNKNOWN else statement.file
    return Stamped(signature.time, signature.signer, statement.key, sha256, message_of(original, files))
