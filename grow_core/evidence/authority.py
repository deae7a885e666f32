"""Asking an RFC 3161 authority for a time stamp, and checking its signature. It needs the `stamps` extra."""

import asyncio
import hashlib
import logging
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import UTC
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from ..disk import explained
from ..errors import GrowError

try:
    with warnings.catch_warnings(action="ignore"):  # of ciphers that pyHanko imports and we never use
        import certifi
        from asn1crypto import core, tsp
        from pyhanko.keys import load_certs_from_pemder
        from pyhanko.sign.timestamps import TimeStamper
        from pyhanko.sign.validation.generic_cms import validate_tst_signed_data
        from pyhanko.sign.validation.status import TimestampSignatureStatus
        from pyhanko_certvalidator import ValidationContext
except ImportError as error:
    raise GrowError(
        "Time stamps need two more Python packages. Run this in a terminal, then try again: "
        f'"{sys.executable}" -m pip install pyhanko certifi'
    ) from error

WAIT_SECONDS = 30
_MAX_REPLY = 64 << 10
_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, NotImplementedError)

logging.getLogger("pyhanko").setLevel(logging.CRITICAL)  # it logs a traceback for each untrusted certificate


@dataclass(frozen=True)
class Signature:
    time: str  # ISO 8601, UTC
    signer: str  # the name on its certificate, which means nothing unless it is `trusted`
    trusted: bool


def request_stamp(url: str, data: bytes) -> tuple[bytes, Signature]:
    """The authority's reply, and what it says. Only the hash of `data`, and a nonce, are sent."""
    nonce, request = TimeStamper().request_cms(hashlib.sha256(data).digest(), "sha256")
    reply = _post(url, request.dump())
    try:
        # Not as a TimeStampResp, which asn1crypto refuses without a token.
        status = core.Sequence.load(reply, strict=True)[0].dump()
        if tsp.PKIStatusInfo.load(status)["status"].native not in ("granted", "granted_with_mods"):
            raise GrowError(f"{url} refused to give a time stamp. Try again later, or use another authority.")
        answered = _token(reply)[1]["nonce"].native
    except _MALFORMED:
        raise GrowError(f"{url} did not answer with a time stamp. Check the address.") from None
    if answered != nonce or not (signature := check_signature(reply, data)):
        raise GrowError(f"{url} did not sign the request that it was sent. Use another authority.")
    return reply, signature


def check_signature(reply: bytes, data: bytes, trust: Sequence[Path | str] = ()) -> Signature | None:
    """None unless `reply` signs `data`. Trust comes from Mozilla's list and the files of `trust` alone."""
    roots = [root for path in (certifi.where(), *trust) for root in _certificates(path)]
    try:
        signed, info = _token(reply)
        time = info["gen_time"].native
        context = ValidationContext(roots, moment=time)  # a stamp outlives its certificate
        check = validate_tst_signed_data(signed, context, lambda _: hashlib.sha256(data).digest())
        status = TimestampSignatureStatus(**_in_thread(lambda: asyncio.run(check)))
        if status.intact and status.valid:
            subject = status.signing_cert.subject
            signer = str(subject.native.get("common_name") or subject.human_friendly)[:200]
            return Signature(f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}", signer, status.trusted)
    except _MALFORMED:
        pass
    return None


def _token(reply: bytes) -> tuple[core.Sequence, tsp.TSTInfo]:
    signed = tsp.TimeStampResp.load(reply)["time_stamp_token"]["content"]
    return signed, signed["encap_content_info"]["content"].parsed


def _certificates(path: Path | str) -> list[core.Sequence]:
    try:
        with explained(f"open {path}", "Check its name"):
            return [each for each in load_certs_from_pemder([path]) if each.subject]
    except _MALFORMED:
        raise GrowError(f"{path} is not a certificate. Get the authority's root from its own site.") from None


class _NoRedirect(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """The hash goes only where the user sent it."""


def _post(url: str, body: bytes) -> bytes:
    if not url.lower().startswith(("http://", "https://")):
        raise GrowError("An authority's address starts with http:// or https://.")

    def post() -> bytes:
        request = Request(url, body, {"Content-Type": "application/timestamp-query"})
        with build_opener(_NoRedirect).open(request, timeout=2 * WAIT_SECONDS) as reply:
            return reply.read(_MAX_REPLY)

    try:
        return _in_thread(post, WAIT_SECONDS)
    except HTTPError as error:
        error.close()
        problem = f"refused, with status {error.code}"
    except TimeoutError:
        problem = f"gave no answer in {WAIT_SECONDS} seconds"
    except (OSError, HTTPException, ValueError):
        problem = "cannot be reached"
    raise GrowError(f"{url} {problem}. Check the address and your connection, or use another authority.")


def _in_thread[Result](work: Callable[[], Result], seconds: float | None = None) -> Result:
    """Clear of the caller's event loop, and with a deadline that a trickling answer cannot stretch."""
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result.result(seconds)
