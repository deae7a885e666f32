"""Tells the editor which graph a result came from. The host's events give only the run's id."""

from server import PromptServer

from .serving import Fields, Reply


def describe_run(fields: Fields) -> Reply:
    """No more than the host's own /queue and /history give, without all the other runs."""
    queue, id = PromptServer.instance.prompt_queue, fields.get("id", str)
    with queue.mutex:
        items = [item for item in queue.currently_running.values() if item[1] == id]
        items += [queue.history[id]["prompt"]] if id in queue.history else []
    if not items:
        return {}
    _, _, prompt, extra, *_ = items[0]
    # The running executor adds to each node, so only what it leaves alone is read.
    nodes = {
        name: {part: node.get(part) for part in ("class_type", "inputs", "_meta")}
        for name, node in prompt.items()
    }
    return {"prompt": nodes, "workflow": (extra.get("extra_pnginfo") or {}).get("workflow")}
