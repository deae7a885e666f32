"""What the record keeps of a picture's making: the text and seed of the graph that is running."""

from typing import Any

from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..grow_core import Origin
from ..grow_core.media import loaded_name, prompt_and_seed


def running_origin() -> Origin:
    context = get_executing_context()
    if context is None:
        return Origin()
    graph = _running_prompt(context.prompt_id)
    prompt, seed = prompt_and_seed(graph, context.node_id)
    return Origin(prompt=prompt, seed=seed, title=None if prompt else loaded_name(graph, context.node_id))


def _running_prompt(prompt_id: str) -> Any:
    """From the queue, since a model patch runs inside another pack's node and has no hidden inputs."""
    running = list(PromptServer.instance.prompt_queue.currently_running.values())
    return next((item[2] for item in running if item[1] == prompt_id), None)
