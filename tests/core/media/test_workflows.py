import json

import pytest
from PIL import PngImagePlugin

from grow_core import GrowError, Key, make_mark, open_picture, save_marked
from grow_core.media.workflows import loaded_name, prompt_and_seed, without_names
from tests.core.command import photo


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


PROMPT = {
    "1": node("PrimitiveStringMultiline", value="Acme Ltd\nZoë"),
    "2": node("GROWKey", key_name="default", message="3"),
    "3": node("CLIPTextEncode", text="a fox", clip=["9", 1]),
    "4": node("CLIPTextEncode", text="blurry", clip=["9", 1]),
    "5": node("KSampler", negative=["4", 0], positive=["3", 0], seed=["7", 0]),
    "6": node("GROWSaveImage", images=["5", 0], filename_prefix="ComfyUI", message="", recipients=["1", 0]),
    "7": node("PrimitiveInt", value=42),
}
WORKFLOW = {
    "nodes": [
        {"id": 1, "type": "PrimitiveStringMultiline", "widgets_values": ["Acme Ltd\nZoë"]},
        {"id": 8, "type": "Note", "title": "For Globex", "widgets_values": ["Globex pays late"]},
    ],
    "definitions": {
        "subgraphs": [{"nodes": [{"type": "GROWKey", "mode": 2, "widgets_values": ["k", "Globex"]}]}]
    },
}
GRAPHS = {"prompt": PROMPT, "workflow": WORKFLOW}


def changed(before, after):
    """The values that differ."""
    if isinstance(before, dict | list):
        places = before if isinstance(before, dict) else range(len(before))
        assert len(before) == len(after)
        return [pair for place in places for pair in changed(before[place], after[place])]
    return [(before, after)] * (before != after)


def test_recipients_and_other_messages_go_and_the_files_own_stays():
    assert changed(GRAPHS, without_names(GRAPHS)) == [("Acme Ltd\nZoë", "")] * 2
    assert changed(GRAPHS, without_names(GRAPHS, "3")) == [("Acme Ltd\nZoë", "")] * 2 + [("Globex", "")]
    assert ("3", "") in changed(GRAPHS, without_names(GRAPHS, "@ada"))


def test_a_name_that_is_also_a_word_damages_nothing():
    prompt = {
        "1": node("CheckpointLoaderSimple", ckpt_name="rose-v2.safetensors"),
        "2": node("CLIPTextEncode", text="rose", clip=["1", 1]),
        "3": node("LoadImage", image="rose portrait.png"),
        "4": node("StringTrim", string="default", mode="Both"),
        "5": node("GROWKey", key_name="default", message=["4", 0]),
        "6": node("GROWSaveImage", images=["3", 0], filename_prefix="rose", recipients="rose"),
    }
    cleaned = without_names(prompt, "@ada")
    assert changed(prompt, cleaned) == [("rose", "")] and cleaned["6"]["inputs"]["recipients"] == ""


def test_a_message_that_nodes_put_together_stays():
    prompt = {
        "1": node("StringReplace", string="by NAME", find="NAME", replace="Zoe\u0308"),
        "2": node("GROWKey", key_name="default", message=["1", 0]),
    }
    assert without_names(prompt, "by Zoë") == prompt
    assert "Zoe" not in json.dumps(without_names(prompt, "by Bo"))


def test_a_list_that_feeds_a_muted_node_goes_too():
    nodes = [
        {"id": 1, "type": "PrimitiveStringMultiline", "widgets_values": ["Acme\nGlobex"]},
        {"id": 2, "type": "Reroute", "inputs": [{"name": "", "link": 7}]},
        {"id": 3, "type": "GROWMarkFiles", "mode": 2, "inputs": [{"name": "recipients", "link": 8}]},
    ]
    graphs = {
        "prompt": {"1": node("PrimitiveStringMultiline", value="Acme\nGlobex")},
        "workflow": {"nodes": nodes, "links": [[7, 1, 0, 2, 0, "STRING"], [8, 2, 0, 3, 0, "STRING"]]},
    }
    assert changed(graphs, without_names(graphs)) == [("Acme\nGlobex", "")] * 2


def test_a_loaded_picture_is_named_unless_a_sampler_painted_over_it():
    prompt = {
        "1": node("LoadImage", image="cup.png"),
        "2": node("ImageInvert", image=["1", 0]),
        "3": node("VAEDecode", samples=["2", 0]),
    }
    assert [loaded_name(prompt, id) for id in "23"] == ["cup.png", None]


def test_the_positive_text_and_the_seed_are_found():
    assert prompt_and_seed(PROMPT) == prompt_and_seed(PROMPT, "5") == ("a fox", 42)


@pytest.mark.parametrize(
    "odd", [None, [], {"1": 5}, {"1": {"inputs": []}}, {"1": node("A", x=["1", 0], seed="x")}]
)
def test_an_odd_graph_is_harmless(odd):
    assert prompt_and_seed(odd, "1") == (None, None)
    assert without_names({"prompt": odd}, "") == {"prompt": odd}


@pytest.mark.parametrize("depth", [600, 100_000])
def test_a_workflow_too_deep_to_clean_is_refused(tmp_path, depth):
    info = PngImagePlugin.PngInfo()
    info.add_text("prompt", '{"1": ' * depth + json.dumps(PROMPT) + "}" * depth)
    photo().save(tmp_path / "in.png", pnginfo=info)
    mark = make_mark(Key("test", bytes(32)), "Initech")
    with pytest.raises(GrowError, match="100 levels"):
        save_marked(open_picture(tmp_path / "in.png"), mark, tmp_path / "out.png")
    assert not (tmp_path / "out.png").exists()
