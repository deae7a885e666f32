"""ComfyUI's graphs, as files carry them: what made a picture, and whose names must not travel with it.

A "prompt" is the graph as it was queued, and a "workflow" the graph as the editor shows it.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from ..errors import GrowError

# The widgets that hold messages, by name and by their place in a saved workflow.
PRIVATE_WIDGETS = {
    "GROWKey": {"message": 1},
    "GROWSaveImage": {"message": 2, "recipients": 3},
    "GROWMarkFiles": {"message": 2, "recipients": 3},
}
_NOT_TEXT = {"image", "images", "samples", "model", "clip", "key"}  # inputs of nodes that do more than text
_DEEPEST, _LARGEST = 100, 500_000  # levels and elements of JSON. A large workflow has 10 and 50,000
_START = re.compile(r"[\w:\0]{0,48}\s*\{")  # of a graph, perhaps after its name
_SEEDS, _TEXTS = ("seed", "noise_seed"), ("text", "prompt", "t5xxl", "text_g", "value", "string")


class _Node(NamedTuple):
    kind: str
    values: dict[Any, Any]  # of its widgets: by name, or in a workflow by place
    sources: dict[str, str]  # the id of the node that each input is wired to


def parse_graph(text: str) -> dict[str, Any] | None:
    """None for any other text."""
    if not _START.match(text):
        return None
    check_size([text])
    try:
        level = [graph := json.loads(text)]
    except ValueError:
        return None
    except RecursionError:
        raise _too_large() from None
    for _ in range(_DEEPEST):
        level = [child for value in level for _, child in _items(value)]
    if level:
        raise _too_large()
    return graph


def check_size(texts: Iterable[str]) -> None:
    """Of all the graphs among these texts, before any is parsed."""
    if sum(text.count(mark) for text in texts if _START.match(text) for mark in ",[{") > _LARGEST:
        raise _too_large()


def _too_large() -> GrowError:
    return GrowError(
        f"The workflow in this file has over {_LARGEST:,} elements or {_DEEPEST} levels, which is the limit. "
        "Save the file without its workflow, and mark that."
    )


def without_names[Graphs](graphs: Graphs, own: str | None = None) -> Graphs:
    """A copy with no recipients. Given a file's `own` message, it has no other message either.

    Only whole widgets are emptied: GROW's, and those that feed them. The graph still opens and runs.
    """
    graphs = deepcopy(graphs)
    parts = _dicts(graphs)
    prompts, workflows = list(map(_nodes_of_prompt, parts)), list(map(_nodes_of_workflow, parts))
    names, feeders = set[str](), set[int]()
    for nodes in (*prompts, *workflows):
        names.update(*(_names(nodes, widget, own, feeders) for widget in ("message", "recipients")))
    # A name may well be a prompt or a sampler's name too. Among text nodes, `mode` is a fixed choice.
    loose = names - {
        text
        for node in (node for nodes in prompts for node in _wired(nodes))
        for name, text in node.values.items()
        if isinstance(text, str) and name not in PRIVATE_WIDGETS.get(node.kind, ())
        if name == "mode" or id(node) not in feeders
    }
    for part in parts:
        private = PRIVATE_WIDGETS.get(str(part.get("class_type") or part.get("type")), {})
        for widgets in map(part.get, ("inputs", "widgets_values", "widgets_values_named")):
            for place, text in _items(widgets):
                is_private = place in (*private, *private.values())
                if isinstance(text, str) and text in (names if is_private else loose):
                    widgets[place] = ""  # type: ignore[index]
    return graphs


def _wired(nodes: dict[str, _Node]) -> list[_Node]:
    """The others do not run. One of them may hold the list of a node that is muted."""
    sources = {source for node in nodes.values() for source in node.sources.values()}
    return [node for id, node in nodes.items() if node.sources or id in sources]


def _names(nodes: dict[str, _Node], widget: str, own: str | None, feeders: set[int]) -> Iterator[str]:
    """What is typed in such widgets, or wired into them, and is private. It adds to `feeders`."""
    seen = set[str]()
    for node in nodes.values():
        if (place := PRIVATE_WIDGETS.get(node.kind, {}).get(widget)) is None:
            continue
        upstream = _upstream(nodes, node.sources.get(widget, ""), _NOT_TEXT, seen)
        wired = [each for each in upstream if _NOT_TEXT.isdisjoint([*each.values, *each.sources])]
        feeders.update(map(id, wired))
        typed = [node.values.get(widget, node.values.get(place))]
        for values in (typed, [value for each in wired for value in each.values.values()]):
            texts = {text for text in values if isinstance(text, str) and any(map(str.isalnum, text))}
            if widget == "recipients":
                yield from texts
            elif own is not None:  # of the nodes that made this very message, only a list holds others
                others = {text for text in texts if unicodedata.normalize("NFC", text).strip() not in own}
                yield from (text for text in others if others == texts or "\n" in text.strip())


def prompt_and_seed(prompt: Any, node_id: str | None = None) -> tuple[str | None, int | None]:
    """The nearest upstream of a node, or else of the first that saves a file."""
    nodes = _nodes_of_prompt(prompt)
    savers = (id for id, node in nodes.items() if "filename_prefix" in (*node.values, *node.sources))
    upstream = list(_upstream(nodes, node_id or next(savers, ""), ["negative"], set()))

    def value(node: _Node, name: str) -> Any:
        """A widget's, or that of a plain value wired into it."""
        if (source := nodes.get(node.sources.get(name, ""))) is None:
            return node.values.get(name)
        return next((source.values[each] for each in (*_SEEDS, *_TEXTS) if each in source.values), None)

    seeds = (value(node, name) for node in upstream for name in _SEEDS)
    texts = (value(node, name) for node in upstream if "clip" in node.sources for name in _TEXTS)
    return (
        next((text for text in texts if text and isinstance(text, str)), None),
        next((seed for seed in seeds if type(seed) is int and abs(seed) <= 2**64), None),
    )


def loaded_name(prompt: Any, node_id: str) -> str | None:
    """The file of the nearest Load Image or Load Video whose own pixels reach a node."""
    upstream = _upstream(_nodes_of_prompt(prompt), node_id, ["samples", "mask", "key"], set())
    loaders = (node for node in upstream if node.kind in ("LoadImage", "LoadVideo"))
    return next(
        (str(name) for node in loaders for name in map(node.values.get, ("image", "file")) if name), None
    )


def _nodes_of_prompt(prompt: Any) -> dict[str, _Node]:
    nodes = {}
    for id, node in _items(prompt):
        if isinstance(node, dict) and isinstance(inputs := node.get("inputs"), dict):
            wired = {name: str(each[0]) for name, each in inputs.items() if isinstance(each, list) and each}
            values = {name: each for name, each in inputs.items() if name not in wired}
            nodes[id] = _Node(str(node.get("class_type")), values, wired)
    return nodes


def _nodes_of_workflow(graph: dict[str, Any]) -> dict[str, _Node]:
    """Muted nodes are here alone. A link is a list, or in a subgraph a dict."""
    links = (dict(_items(link)) for _, link in _items(graph.get("links")))
    origins = {str(each.get("id", each.get(0))): str(each.get("origin_id", each.get(1))) for each in links}
    nodes = {}
    for index, node in _items(graph.get("nodes")):
        if isinstance(node, dict):
            slots = (slot for _, slot in _items(node.get("inputs")) if isinstance(slot, dict))
            wired = {str(slot.get("name")): origins.get(str(slot.get("link")), "") for slot in slots}
            values = dict(_items(node.get("widgets_values")))
            nodes[str(node.get("id", f"#{index}"))] = _Node(str(node.get("type")), values, wired)
    return nodes


def _upstream(nodes: dict[str, _Node], start: str, avoid: Collection[str], seen: set[str]) -> Iterator[_Node]:
    """Nearest first, but not through the inputs to `avoid`, nor the nodes already `seen`."""
    queue = [start]
    for id in queue:
        if id in nodes and id not in seen:
            seen.add(id)
            yield nodes[id]
            queue += [source for name, source in nodes[id].sources.items() if name not in avoid]


def _dicts(value: Any) -> list[dict[str, Any]]:
    """At any depth, so that subgraphs and groups count."""
    found = [value]
    for each in found:
        found += [child for _, child in _items(each) if child and isinstance(child, dict | list)]
    return [each for each in found if isinstance(each, dict)]


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
