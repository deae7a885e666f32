"""What saved workflows depend on, and what every node and template must come with."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from harness.install import ROOT
from harness.layout import PACK_NAME

# Saved workflows store widget values and links by position. Append to this file; never reorder or rename.
SNAPSHOT = json.loads(Path(__file__).with_name("nodes.json").read_text())
TEMPLATES = sorted((ROOT / "example_workflows").glob("*.json"))


def inputs_of(info):
    """Each input's type and options, in the editor's order."""
    order = info["input_order"]
    return {
        name: info["input"][group][name]
        for group in ("required", "optional")
        for name in order.get(group, ())
    }


def signature(info):
    optional = info["input"].get("optional", {})
    return {
        "inputs": [
            f"{name}{'?' * (name in optional)}: {kind}" for name, (kind, _) in inputs_of(info).items()
        ],
        "outputs": [
            f"{name}: {kind}" for name, kind in zip(info["output_name"], info["output"], strict=True)
        ],
    }


@pytest.fixture
def ours(server):
    return {name: info for name, info in server.node_info.items() if PACK_NAME in info["python_module"]}


def test_ids_inputs_and_outputs_are_as_released(ours):
    assert {name: signature(info) for name, info in ours.items()} == SNAPSHOT
    suites = inputs_of(ours["GROWStressTest"])["suite"][1]["options"]
    assert {"light", "posting", "paper", "hard", "all"} <= set(suites)


@pytest.mark.parametrize("node", SNAPSHOT)
def test_every_input_has_a_tooltip_and_a_line_of_help(server, ours, node):
    page = server.get(f"/extensions/{PACK_NAME}/docs/{node}.md").text
    assert page.startswith(f"# {ours[node]['display_name']}\n")
    for name, (_, options) in inputs_of(ours[node]).items():
        assert options["tooltip"]
        stock = node == "GROWGuidedKSampler" and name in inputs_of(server.node_info["KSampler"])
        assert stock or f"`{name}`" in page


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_a_template_is_offered_complete_and_saves_only_what_is_marked(server, path):
    assert path.stem in server.get("/workflow_templates").json()[PACK_NAME]
    thumbnail = server.get(f"/api/workflow_templates/{PACK_NAME}/{quote(path.stem)}.jpg")
    assert thumbnail.content.startswith(b"\xff\xd8")

    workflow = json.loads(path.read_text("utf-8"))
    nodes = {node["id"]: node for node in workflow["nodes"]}
    (note,) = [node for node in nodes.values() if node["type"] == "MarkdownNote"]
    for node in nodes.values():
        module = "nodes" if node is note else server.node_info[node["type"]]["python_module"]
        assert node["type"] in SNAPSHOT or not module.startswith("custom_nodes")
        if node["type"] == "CheckpointLoaderSimple":
            (model,) = node["properties"]["models"]
            assert node["widgets_values"] == [model["name"]]
            assert model["url"] in note["widgets_values"][0]
    assert "SaveImage" not in {node["type"] for node in nodes.values()}  # it would leave an entry unnamed
