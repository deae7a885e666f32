"""What the pack tells the user: in the log, on the node, or as an event in the editor."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from comfy_execution.utils import get_executing_context
from server import PromptServer
from torch import Tensor

from ..grow_core import Mark
from .thumbnails import LINE, ui_thumbnail

EVENT = "grow.notice"
_STRONG = 1.7  # the margin from which a mark is called strong
type Severity = Literal["ok", "info", "warning"]


@dataclass(frozen=True)
class Notice:
    level: Severity
    text: str
    margin: float | None = None  # of a marked picture, as `Verification` has it


type Say = Callable[[Notice], None]
OFF = Notice("warning", "Strength is 0, so GROW adds no mark.")


def announce(notice: Notice, patch: str | None = None) -> None:
    """For code with no `ui` of its own. It names the running node, and goes into that run's history too.

    `patch` is the id of the GROW Model Patch that speaks.
    """
    server, context = PromptServer.instance, get_executing_context()
    event: dict[str, Any] = {**asdict(notice), "node": context and context.node_id, "patch": patch}
    with server.prompt_queue.mutex:
        # The host moves this copy of the queued item into its history, and saves none of it in pictures.
        for _, prompt_id, prompt, extra, *_ in server.prompt_queue.currently_running.values():
            if context and prompt_id == context.prompt_id:
                event["prompt_id"] = prompt_id
                event["text"] = f"{_title(prompt, context.node_id)}: {notice.text}"
                extra.setdefault("grow_notices", []).append(event)
    _log(Notice(notice.level, event["text"]))
    server.send_sync(EVENT, event, server.client_id)


def _title(prompt: dict, node_id: str) -> str:
    node = prompt.get(node_id, {})
    return f"{node.get('_meta', {}).get('title') or node.get('class_type', 'Node')} (#{node_id})"


class Status:
    """Collects a node's notices for its `ui`. Use as a context manager."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self.pictures: list[str] = []

    def __enter__(self) -> "Status":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # A node that fails or is cancelled has no `ui`, and "back up your new key" is said only once.
        for notice in self.notices:
            (announce if error and notice.level == "warning" else _log)(notice)

    def say(self, notice: Notice) -> None:
        self.notices.append(notice)

    def show(self, pixels: Tensor, alpha: Tensor | None) -> None:
        """A picture that the notices speak of."""
        self.pictures.append(ui_thumbnail(pixels, alpha, LINE))

    @property
    def ui(self) -> dict[str, list[Any]]:
        """App mode shows `text` alone."""
        return {
            "grow_status": [asdict(notice) for notice in self.notices],
            "grow_pictures": self.pictures,
            "text": ["\n".join(notice.text for notice in self.notices)],
        }


def numbered(text: str, index: int, count: int) -> str:
    """Names the picture, if there are several."""
    return text if count == 1 else f"Picture {index + 1} of {count}: {text}"


def marked(margin: float, mark: Mark) -> str:
    named = f" with “{mark.message}”" if mark.message else " with no message"
    if margin >= _STRONG:
        return f"Marked{named}, and the mark is strong."
    return f"Marked{named}. It should last through posting, though heavy edits may remove it."


def _log(notice: Notice) -> None:
    logging.log(logging.WARNING if notice.level == "warning" else logging.INFO, "GROW: %s", notice.text)
