"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.core.command import ROOT

# Each may import from those before it, and from itself. A module that is named stands apart from its folder.
CORE = """errors format signal vae disk record.entry record.descriptor record.database keys media detect
record reading embed guidance clips.result record.recording clips api delivery evidence stress cli __main__"""
LAYERS = [*(f"grow_core.{name}" for name in CORE.split()), "nodes", "harness", "benchmarks", "tests"]
HOST = {"comfy", "comfy_api", "comfy_execution", "folder_paths", "server", "aiohttp"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("grow_core", "nodes", "harness", "benchmarks", "tests")
    for path in (ROOT / folder).rglob("*.py")
}


def imports(module):
    """All that it imports, inside functions and for type checkers too. The host's `nodes` is not ours."""
    package = ".".join(["pack", *MODULES[module].parent.relative_to(ROOT).parts])
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name != "nodes")
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package).removeprefix("pack.")
            names = (f"{source}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else source for name in names)


def layer(module):
    if module == "grow_core":  # it gathers the public names
        return LAYERS.index("grow_core.__main__")
    return LAYERS.index(max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len))


@pytest.fixture(scope="module")
def graph():
    return {module: set(imports(module)) for module in MODULES}


def test_no_module_imports_from_a_later_layer(graph):
    pairs = [(module, other) for module in graph for other in graph[module] & MODULES.keys()]
    assert len(pairs) > 300
    assert [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_modules_import_each_other_in_a_circle(graph):
    assert set(TopologicalSorter(graph).static_order()) >= MODULES.keys()


def test_the_nodes_go_through_a_few_doors(graph):
    used = {name for module in graph if module.startswith("nodes") for name in graph[module]}
    inner = {name for name in used & MODULES.keys() if name.startswith("grow_core.")}
    assert 0 < len(inner) <= 10, inner


def test_the_core_knows_nothing_of_the_host(graph):
    roots = {
        name.split(".")[0] for module in graph if module.startswith("grow_core") for name in graph[module]
    }
    assert "torch" in roots
    assert not roots & HOST
