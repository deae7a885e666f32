"""Graphs in the host's API format."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """As an input, a node stands for its first output; `node[1]` is its second."""

    id: str

    def __getitem__(self, output):
        return [self.id, output]

    __iter__ = None  # or unpacking a node would never end


class Graph(dict):
    def add(self, class_type, **inputs):
        node = Node(f"{class_type}-{len(self)}")
        linked = {name: value[0] if isinstance(value, Node) else value for name, value in inputs.items()}
        self[node.id] = {"class_type": class_type, "inputs": linked}
        return node


def widget_defaults(input_types):
    """The values that the editor gives a new node's required widgets."""
    defaults = {}
    for name, (kind, *rest) in input_types.get("required", {}).items():
        options = rest[0] if rest else {}
        choices = options.get("options") if isinstance(kind, str) else kind
        if "default" in options:
            defaults[name] = options["default"]
        elif choices:
            defaults[name] = choices[0]
    return defaults
