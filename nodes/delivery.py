"""What the two nodes that write files share: whose mark goes on each copy, and where it may be put."""

import os
from pathlib import Path

from comfy_api.latest import io

from ..grow_core import GrowError
from ..grow_core.delivery.recipients import recipients_in
from ..grow_core.keys.keystore import DEFAULT_NAME
from ..grow_core.keys.leaks import refuse_secret, secrets_in
from .sockets import KeySocket, strength_input
from .store import KeyChoice, check_message, choose, key_store


def message_inputs(when_empty: str) -> list[io.Input]:
    """Their names and places are in PRIVATE_WIDGETS, which keeps them out of saved workflows."""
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
    refuse_secret(str(recipients or ""), secrets_in(key_store()))
    return recipients_in(str(recipients or "").splitlines())


def choices(key: KeyChoice | None, message: str, recipients: str) -> dict[KeyChoice, str]:
    """Each copy's key and message, and its label, which is "" unless it is a recipient's."""
    labels = check_texts(message, recipients) or {message.strip() or (key.message if key else ""): ""}
    return {choose(key.name if key else DEFAULT_NAME, text): label for text, label in labels.items()}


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
