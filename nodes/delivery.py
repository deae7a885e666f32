"""What the two nodes that write files share: whose mark goes on each copy, and where it may be put."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from comfy_api.latest import io

from ..grow_core import GrowError
from ..grow_core.delivery import labels_of, recipients_in
from ..grow_core.keys import DEFAULT_NAME
from ..grow_core.media import without_names
from .sockets import KeySocket, strength_input
from .store import KeyChoice, check_message, choose, key_store


def message_inputs(when_empty: str) -> list[io.Input]:
    """Their names and places are in PRIVATE_WIDGETS, which keeps recipients out of saved workflows."""
    return [
        io.String.Input(
            "message",
            default="",
            placeholder="Your name or handle (optional)",
            tooltip=f"Any text up to 1,000 characters. {when_empty}",
        ),
        io.String.Input(
            "recipients",
            default="",
            multiline=True,
            placeholder="Recipients, one a line (optional)",
            tooltip="Each gets a copy of their own, marked with their line in place of the message.",
        ),
        strength_input("0 is refused."),
    ]


def optional_key() -> io.Input:
    return KeySocket.Input("key", optional=True, tooltip="Optional, from GROW Key. Without it, 'default'.")


def check_texts(message: str | None, recipients: str | None) -> dict[str, str]:
    """Returns each recipient's label."""
    check_message(str(message or ""))
    key_store().refuse_secret(text := str(recipients or ""))
    if not (labels := labels_of(recipients_in(text))) and text.strip():
        raise GrowError("'recipients' names nobody. Type one name on each line, or leave it empty.")
    return labels


def choice_of(key: KeyChoice | None, message: str) -> KeyChoice:
    return choose(key.name if key else DEFAULT_NAME, message.strip() or (key.message if key else ""))


def hide_recipients(request: dict[str, Any]) -> dict[str, Any]:
    """A queued run in which no node that saves the graph, such as Save Image, saves its recipients."""
    extra = request.get("extra_data")
    info = extra.get("extra_pnginfo") if isinstance(extra, dict) else None
    prompt, info = (each if isinstance(each, dict) else {} for each in (request.get("prompt"), info))
    public_prompt, public_info = without_names([prompt, info])
    for id in (id for id in prompt if prompt[id] != public_prompt[id]):
        prompt[id]["inputs"] = _Veiled(prompt[id]["inputs"], public_prompt[id]["inputs"])
    for name in (name for name in info if info[name] != public_info[name]):
        info[name] = _Veiled(info[name], public_info[name])
    return request


class _Veiled(dict):
    """The host runs and saves the very same graph. It runs by looking values up, and saves by `items`."""

    def __init__(self, real: dict, public: dict) -> None:
        super().__init__(real)
        self._public = {name: value for name, value in public.items() if value != real[name]}

    def items(self) -> Any:
        return ({**self} | self._public).items()

    def __deepcopy__(self, memo: dict) -> dict:
        """The history keeps a copy, from which a run can be queued again."""
        return deepcopy({**self}, memo)


def inside(root: str, typed: str | Path, what: str, follow_links: bool = False) -> Path:
    """`typed`, from one of the host's folders. Neither `..` nor, as a rule, a link may lead out of it."""
    if "\0" in str(typed):
        raise GrowError(f"The name in '{what}' has a character that no file's can.")
    path = Path(os.path.normpath(Path(root, typed if isinstance(typed, Path) else _as_meant(typed))))
    # By name first: on Windows, even looking at a network path would contact that machine.
    if not path.is_relative_to(root):
        raise GrowError(f"'{what}' must stay within {root}.")
    if not follow_links and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
        raise GrowError(
            f"'{what}' must stay within {root}, but a link leads out of it. Copy the files instead."
        )
    return path


def _as_meant(typed: str) -> str:
    """Explorer's "Copy as path" adds quotes, and a workflow may come from Windows."""
    return typed.strip().strip('"').replace("\\", "/")
