"""Tells the editor which graph a result came from. The host's events give only the run's id."""

import folder_paths
from server import PromptServer

from .serving import Fields, Reply


def describe_run(fields: Fields) -> Reply:
    """What the host's own /history gives of one run, and the folders that an error's text may name."""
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
    folders = {name: folder_paths.get_directory_by_type(name) for name in ("input", "output", "temp")}
    return {
        "prompt": nodes,
        "workflow": (extra.get("extra_pnginfo") or {}).get("workflow"),
        "folders": folders,
    }
