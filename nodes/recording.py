"""Records a marked picture, with the text and seed of the graph that is running."""

from typing import Any

from comfy_execution.utils import get_executing_context
from server import PromptServer
from torch import Tensor

from ..grow_core import Mark, Origin, record_picture
from ..grow_core.media.workflows import prompt_and_seed


def record(pixels: Tensor, mark: Mark, alpha: Tensor | None = None) -> None:
    """`pixels` is (3, H, W), and has been verified. A picture that is on record gets no second entry."""
    record_picture(pixels, mark, running_origin(), alpha)


def running_origin() -> Origin:
    context = get_executing_context()
    if context is None:
        return Origin()
    prompt, seed = prompt_and_seed(_running_prompt(context.prompt_id), context.node_id)
    return Origin(prompt=prompt, seed=seed)


def _running_prompt(prompt_id: str) -> Any:
    """From the queue, since a model patch runs inside another pack's node and has no hidden inputs."""
    running = list(PromptServer.instance.prompt_queue.currently_running.values())
    return next((item[2] for item in running if item[1] == prompt_id), None)
