"""What the GROW Key node asks of the server.

Anyone who can reach ComfyUI can call these, so none returns a secret or a ledger's text, and none
replaces or deletes a key.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from server import PromptServer

from ..grow_core.errors import GrowError
from ..grow_core.format.payload import travels_whole
from ..grow_core.store import backup
from ..grow_core.store.keystore import DEFAULT_NAME
from ..grow_core.store.leaks import PastedSecretError
from .store import check_message, check_name, key_store, remove_secrets

_SMALL = 64 << 10
_BACKUP = 32 << 20  # several hundred thousand messages

Reply = dict[str, Any]


def add_routes() -> None:
    PromptServer.instance.add_on_prompt_handler(remove_secrets)
    routes = PromptServer.instance.routes
    routes.post("/grow/key/describe")(_handler(_describe_key, "name", _SMALL))
    routes.post("/grow/key/new")(_handler(_new_key, "name", _SMALL))
    routes.post("/grow/key/import")(_handler(_import_key, "backup", _BACKUP))
    routes.post("/grow/message/describe")(_handler(_describe_message, "message", _SMALL))


def _describe_key(typed: str) -> Reply:
    names = key_store().names()
    try:
        return {"names": names, **_state(check_name(typed), names)}
    except GrowError as error:
        return {"names": names, "state": "unusable", "problem": str(error), **_flags(error)}


def _state(name: str, names: list[str]) -> Reply:
    if name not in names:
        return {"state": "unmade" if name == DEFAULT_NAME else "missing", "name": name}
    key = key_store().load(name)
    return {"state": "ready", "name": name, "fingerprint": key.fingerprint, "folder": str(key.folder)}


def _new_key(name: str) -> Reply:
    key = key_store().create(name)
    return {"name": key.name, "folder": str(key.folder)}


def _import_key(text: str) -> Reply:
    imported = backup.import_key(key_store(), text.encode(errors="replace"))
    return {
        "name": imported.key.name,
        "created": imported.created,
        "messages": imported.messages,
        "lost": imported.lost,
    }


def _describe_message(message: str) -> Reply:
    return {"whole": travels_whole(check_message(message))}


def _handler(
    answer: Callable[[str], Reply], field: str, limit: int
) -> Callable[[web.Request], Awaitable[web.Response]]:
    """Serve a function of one text field, off the event loop since it may wait for the disk."""

    async def handle(request: web.Request) -> web.Response:
        if _from_another_site(request):
            return _refusal("Only ComfyUI's own page may ask this. Reload it, and try again.", 403)
        # An old browser lets another site post a form with no origin, but not JSON.
        if request.content_type != "application/json":
            return _refusal("Send this request as application/json.", 415)
        try:
            body = await request.clone(client_max_size=limit).read()
            return web.json_response(await asyncio.to_thread(lambda: answer(_text_in(body, field))))
        except web.HTTPRequestEntityTooLarge:
            return _refusal(f"The {field} is too large: the limit is {limit >> 10:,} KB.", 413)
        except GrowError as error:
            return _refusal(str(error), 400, **_flags(error))

    return handle


def _from_another_site(request: web.Request) -> bool:
    """`--enable-cors-header` turns the host's own check off."""
    headers = request.headers
    if "Sec-Fetch-Site" in headers:  # browsers send it over HTTPS and to loopback
        return headers["Sec-Fetch-Site"] != "same-origin"
    if "Origin" not in headers:  # a program, not a page
        return False
    # A reverse proxy may change Host. The host's CORS reply lets no other site add a header of ours.
    return "Grow-Editor" not in headers and headers["Origin"].partition("://")[2] != request.host


def _flags(error: GrowError) -> Reply:
    """On `secret`, the editor empties the widget before a saved workflow can hold it."""
    return {"secret": True} if isinstance(error, PastedSecretError) else {}


def _text_in(body: bytes, field: str) -> str:
    try:
        text = json.loads(body)[field]
    except (ValueError, TypeError, KeyError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise GrowError(f"Send a JSON object whose '{field}' is text.")
    return text


def _refusal(reason: str, status: int, **more: Any) -> web.Response:
    return web.json_response({"error": reason, **more}, status=status)
