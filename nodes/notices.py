"""What the pack tells the user: in the log, on the node, or as an event in the editor."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Literal

from comfy_execution.utils import get_executing_context
from server import PromptServer

EVENT = "grow.notice"
Severity = Literal["ok", "info", "warning"]


@dataclass(frozen=True)
class Notice:
    level: Severity
    text: str


Say = Callable[[Notice], None]
OFF = Notice("warning", "Strength is 0, so this node adds no mark.")


def announce(notice: Notice) -> None:
    """For code with no node of its own to show it on. `node` is the one that is running."""
    _log(notice)
    context = get_executing_context()
    server = PromptServer.instance
    server.send_sync(EVENT, {**asdict(notice), "node": context and context.node_id}, server.client_id)


class Status:
    """Collects a node's notices for its `ui`. Use as a context manager."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []

    def __enter__(self) -> "Status":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # A node that fails or is cancelled has no `ui`, and "back up your new key" is said only once.
        for notice in self.notices:
            (announce if error and notice.level == "warning" else _log)(notice)

    def say(self, notice: Notice) -> None:
        self.notices.append(notice)

    @property
    def ui(self) -> dict[str, list[dict[str, str]]]:
        return {"grow_status": [asdict(notice) for notice in self.notices]}


def numbered(text: str, index: int, count: int) -> str:
    """Names the picture, if there are several."""
    return text if count == 1 else f"Picture {index + 1} of {count}: {text}"


def marked(margin: float) -> str:
    return f"Marked, at {margin:.1f}× the least that reads."


def _log(notice: Notice) -> None:
    logging.log(logging.WARNING if notice.level == "warning" else logging.INFO, "GROW: %s", notice.text)
