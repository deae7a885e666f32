"""ComfyUI's graphs, as pictures carry them: what made a picture, and whose names must not travel with it.

A "prompt" is the graph as it was queued, and a "workflow" the graph as the editor shows it.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import GrowError

CLEANED = "Messages and recipients were taken out of the embedded workflow."
type Node = dict[str, Any]

REMOVED = "(removed)"
# The widgets that hold messages, by name and by their place in a saved workflow.
PRIVATE_WIDGETS = {
    "GROWKey": {"message": 1},
    "GROWSaveImage": {"message": 2, "recipients": 3},
    "GROWMarkFiles": {"message": 2, "recipients": 3},
}
_SHOWN = ("widgets_values", "widgets_values_named", "title", "label")
_NOT_TEXT = {"image", "images", "samples", "model", "clip", "key"}  # inputs of nodes that do more than text
_SHORTEST = 3  # characters. A shorter name inside other text is there by chance
_DEEPEST = 100  # levels of JSON. The editor writes about ten
_SEEDS, _TEXTS = ("seed", "noise_seed"), ("text", "prompt", "t5xxl", "text_g", "value", "string")


def parse_graph(text: str) -> dict[str, Any] | None:
    """None for any other text."""
    too_deep = GrowError(
        "The workflow in this file is nested too deeply to be cleared of messages. "
        "Save the file without its workflow, and mark that."
    )
    try:
        graph = json.loads(text) if text.lstrip().startswith("{") else None
    except ValueError:
        return None
    except RecursionError:
        raise too_deep from None
    level = [graph]
    for _ in range(_DEEPEST):
        level = [child for value in level for child in _children(value)]
    if level:
        raise too_deep
    return graph


def without_messages(graphs: dict[str, Any], messages: Iterable[str] = ()) -> dict[str, Any]:
    """A copy of `prompt`, `workflow` and the like, without `messages` or those of any GROW node in them."""
    typed = {*messages, *_typed(graphs)}
    whole = {text for text in typed | set(_wired(graphs)) if any(map(str.isalnum, text))} | typed
    lines = {line.strip() for text in typed for line in text.splitlines()}
    names = sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True)
    inside = re.compile(rf"(?<![0-9A-Za-z])(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?![0-9A-Za-z])")
    cleaned: dict[str, Any] = _cleaned(
        graphs, lambda text: "" if text in whole else inside.sub(REMOVED, text)
    )
    return cleaned


def prompt_and_seed(prompt: Any, node_id: str | None = None) -> tuple[str | None, int | None]:
    """The nearest upstream of a node, or else of the first that saves a picture."""
    if not isinstance(prompt, dict):
        return None, None
    savers = (id for id, node in prompt.items() if {"images", "filename_prefix"} <= _inputs(node).keys())
    nodes = list(_upstream(prompt, node_id or next(savers, ""), lambda name: name != "negative"))
    seeds = (_value(prompt, _inputs(node).get(name), int) for node in nodes for name in _SEEDS)
    encoders = (node for node in nodes if "clip" in _inputs(node))
    texts = (_value(prompt, _inputs(node).get(name), str) for node in encoders for name in _TEXTS)
    return next(filter(None, texts), None), next(
        (n for n in seeds if n is not None and abs(n) <= 2**64), None
    )


def _value(prompt: dict[str, Any], value: Any, kind: type) -> Any:
    """A widget's, or that of a plain value wired into it."""
    if (source := _source(value)) is not None:
        inputs = _inputs(prompt.get(source))
        value = next((inputs[name] for name in (*_SEEDS, *_TEXTS) if name in inputs), None)
    return value if type(value) is kind else None


def _inputs(node: Any) -> dict[str, Any]:
    inputs = node.get("inputs") if isinstance(node, dict) else None
    return inputs if isinstance(inputs, dict) else {}


def _source(value: Any) -> str | None:
    """The id of the node that an input is wired to."""
    return str(value[0]) if isinstance(value, list) and len(value) == 2 and type(value[1]) is int else None


def _upstream(prompt: dict[str, Any], start: str, follow: Callable[[str], bool]) -> Iterator[Node]:
    """Nearest first, through the inputs whose names `follow` accepts."""
    queue = [start]
    for id in queue:
        if isinstance(node := prompt.get(id), dict):
            yield node
            sources = (_source(value) for name, value in _inputs(node).items() if follow(name))
            queue += [each for each in dict.fromkeys(sources) if each is not None and each not in queue]


def _dicts(value: Any) -> Iterator[Node]:
    """At any depth, so that subgraphs and groups count."""
    if isinstance(value, dict):
        yield value
    for each in _children(value):
        yield from _dicts(each)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _private(node: Node) -> Iterator[Any]:
    saved = node.get("widgets_values")
    for name, place in PRIVATE_WIDGETS.get(str(node.get("class_type") or node.get("type")), {}).items():
        yield _inputs(node).get(name)
        yield from saved[place : place + 1] if isinstance(saved, list) else ()


def _typed(graphs: Any) -> Iterator[str]:
    """Muted and unconnected nodes too."""
    return (value for node in _dicts(graphs) for value in _private(node) if isinstance(value, str))


def _wired(graphs: Any) -> Iterator[str]:
    """The text of the nodes that feed a message."""
    for prompt in _dicts(graphs):
        private = (value for node in prompt.values() if isinstance(node, dict) for value in _private(node))
        for source in filter(None, map(_source, private)):
            for node in _upstream(prompt, source, lambda name: name not in _NOT_TEXT):
                if not _NOT_TEXT & _inputs(node).keys():
                    yield from (value for value in _inputs(node).values() if isinstance(value, str))


def _cleaned(value: Any, clean: Callable[[str], str], shown: bool = False) -> Any:
    """Only what users type is touched: a message may well equal a node's id or type."""
    if isinstance(value, list):
        return [_cleaned(each, clean, shown) for each in value]
    if not isinstance(value, dict):
        return clean(value) if shown and isinstance(value, str) else value
    copy = {name: _cleaned(each, clean, shown or name in _SHOWN) for name, each in value.items()}
    if "class_type" in value and (inputs := _inputs(value)):
        copy["inputs"] = {name: _cleaned(each, clean, _source(each) is None) for name, each in inputs.items()}
    return copy
