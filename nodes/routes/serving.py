"""Serves plain functions, off the event loop, to ComfyUI's own page and to programs."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from aiohttp import Payload, web

from ...grow_core import GrowError
from ...grow_core.keys import PastedSecretError
from ..store import remove_secrets

MEGABYTE = 1 << 20
_KINDS = {str: "text", int: "a whole number", list: "a list", bool: "true or false"}
_ONE_AT_A_TIME = ThreadPoolExecutor(1, "grow-check")  # each holds a decoded picture, beside any render

type Reply = dict[str, Any]
type Answer = Reply | bytes | Payload
type Handler = Callable[[web.Request], Awaitable[web.Response]]


@dataclass(frozen=True)
class Fields:
    """A request's JSON object."""

    sent: Any

    def get[Value](self, name: str, kind: type[Value], default: Value | None = None) -> Value:
        value = self.sent.get(name, default) if isinstance(self.sent, dict) else None
        if type(value) is not kind:
            raise GrowError(f"Send a JSON object whose '{name}' is {_KINDS[kind]}.")
        return value


@dataclass(frozen=True)
class Upload:
    """It is held in memory, and only for its request."""

    name: str
    data: bytes
    options: Mapping[str, str]  # the rest of the query
    cancel: Callable[[], None]  # raises once nobody waits for the answer


def of_fields(answer: Callable[[Fields], Answer], limit: int = 64 << 10) -> Handler:
    return _handler(lambda _, body: answer(Fields(_parsed(body))), "application/json", limit, None)


def of_file(answer: Callable[[Upload], Answer], limit: int) -> Handler:
    """The body is the file, and the query has its `name`."""

    def upload(request: web.Request, body: bytes) -> Answer:
        def cancel() -> None:
            if (transport := request.transport) is None or transport.is_closing():
                raise _cancelled()

        cancel()
        return answer(Upload(request.query.get("name") or "picture", body, request.query, cancel))

    return _handler(upload, "application/octet-stream", limit, _ONE_AT_A_TIME)


def _handler(
    answer: Callable[[web.Request, bytes], Answer], kind: str, limit: int, executor: Executor | None
) -> Handler:
    def respond(request: web.Request, body: bytes) -> web.Response:
        reply = answer(request, body)
        if isinstance(reply, bytes):
            return web.Response(body=reply, content_type="application/octet-stream")
        if isinstance(reply, Payload):
            return web.Response(body=reply)
        return web.json_response(remove_secrets(reply))

    async def handle(request: web.Request) -> web.Response:
        if _from_another_site(request):
            return _refusal("Only ComfyUI's own page may ask this. Reload it, and try again.", 403)
        # An old browser lets another site post a form with no origin, but not with these types.
        if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != kind:
            return _refusal(f"Send this request as {kind}.", 415)
        try:
            body = await _body(request, limit)
            return await asyncio.get_running_loop().run_in_executor(executor, respond, request, body)
        except web.HTTPRequestEntityTooLarge:
            size = f"{limit // MEGABYTE} MB" if limit >= MEGABYTE else f"{limit >> 10} KB"
            return _refusal(f"This is too large: the limit is {size}.", 413)
        except GrowError as error:
            return _refusal(str(error), 400, **flags_of(error))

    return handle


async def _body(request: web.Request, limit: int) -> bytes:
    if (request.content_length or 0) > limit:
        raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
    try:
        return await request.clone(client_max_size=limit + 1).read()
    except ConnectionError:
        raise _cancelled() from None


def _cancelled() -> GrowError:
    logging.info("GROW: a request was cancelled.")
    return GrowError("Cancelled.")


def _from_another_site(request: web.Request) -> bool:
    """`--enable-cors-header` turns the host's own check off."""
    headers = request.headers
    if "Sec-Fetch-Site" in headers:  # browsers send it over HTTPS and to loopback
        return headers["Sec-Fetch-Site"] != "same-origin"
    if "Origin" not in headers:  # a program, not a page
        return False
    # A reverse proxy may change Host. The host's CORS reply lets no other site add a header of ours.
    return "Grow-Editor" not in headers and headers["Origin"].partition("://")[2] != request.host


def flags_of(error: GrowError) -> Reply:
    """On `secret`, the editor empties the widget before a saved workflow can hold it."""
    return {"secret": True} if isinstance(error, PastedSecretError) else {}


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _refusal(reason: str, status: int, **more: Any) -> web.Response:
    return web.json_response({"error": reason, **more}, status=status)
