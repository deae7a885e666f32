"""The real ComfyUI imported into this process, for tests that need its samplers but no server."""

import asyncio
import importlib
import sys
from unittest import mock

import torch

from . import layout
from .graph import widget_defaults
from .install import comfyui_dir


class Host:
    """One to a process. Once it exists, `import comfy`, `nodes` and `folder_paths` give the host's."""

    def __init__(self, base, cpu=True):
        self.base = base
        layout.prepare(base)
        self.nodes = _import_host(base, cpu)

    def module(self, name):
        """A module of the pack as the host loaded it, such as `grow_core.errors`.

        Its classes are not those that `import grow_core` gives, which matters to `pytest.raises`.
        """
        package = str(self.base / "custom_nodes" / layout.PACK_NAME).replace(".", "_x_")
        return importlib.import_module(f"{package}.{name}")

    def call(self, node_id, **inputs):
        """Run a node, with defaults for the widgets left out. Returns its only output, or a tuple of them."""
        returned = self.execute(node_id, **inputs)
        outputs = returned.get("result", ()) if isinstance(returned, dict) else returned
        outputs = getattr(outputs, "args", outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def execute(self, node_id, **inputs):
        """Like `call`, but returns what the node itself does: for a V3 node, `NodeOutput` with its `ui`."""
        node = self.nodes.NODE_CLASS_MAPPINGS[node_id]
        inputs = widget_defaults(node.INPUT_TYPES()) | inputs
        instance = node.PREPARE_CLASS_CLONE(None) if hasattr(node, "PREPARE_CLASS_CLONE") else node()
        with torch.inference_mode():
            return getattr(instance, node.FUNCTION)(**inputs)


def _import_host(base, cpu):
    """The host leads the path only while it loads: our `nodes` and its `tests` shadow each other's."""
    folder = str(comfyui_dir())
    with mock.patch.object(sys, "path", [folder, *sys.path]):
        with mock.patch.object(sys, "argv", ["main.py", *layout.arguments(base, cpu)]):
            importlib.import_module("comfy.options").enable_args_parsing()
            importlib.import_module("comfy.cli_args")
        importlib.import_module("utils.install_util")  # before `nodes` puts comfy/utils.py in its way
        asyncio.new_event_loop().run_until_complete(_load_nodes())  # left open, for nodes that send events
    sys.path.append(folder)
    return sys.modules["nodes"]


async def _load_nodes():
    import nodes
    import server

    # Packs add their routes to this instance as they load. It never listens.
    server.PromptServer(asyncio.get_running_loop())
    await nodes.init_extra_nodes(init_api_nodes=False)
