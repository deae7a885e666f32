import json

import pytest
from PIL import Image, PngImagePlugin

from grow_core import GrowError, Key, make_mark, open_picture, save_marked
from grow_core.delivery.recipients import recipients_in
from grow_core.media.embedded import graphs_in, new_metadata
from grow_core.media.workflows import prompt_and_seed, without_messages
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


def test_names_go_from_everywhere_and_the_graph_stays_whole():
    cleaned = without_messages(GRAPHS)
    assert not any(name in json.dumps(cleaned, ensure_ascii=False) for name in ("Acme", "Zoë", "Globex"))
    blank = {
        "1": node("PrimitiveStringMultiline", value=""),
        "2": node("GROWKey", key_name="default", message=""),
    }
    assert cleaned["prompt"] == PROMPT | blank
    assert PROMPT["2"]["inputs"]["message"] == "3"


def test_the_positive_text_and_the_seed_are_found():
    assert prompt_and_seed(PROMPT) == prompt_and_seed(PROMPT, "5") == ("a fox", 42)


@pytest.mark.parametrize(
    "odd", [None, [], {"1": 5}, {"1": {"inputs": []}}, {"1": node("A", x=["1", 0], seed="x")}]
)
def test_an_odd_graph_is_harmless(odd):
    assert prompt_and_seed(odd, "1") == (None, None)
    assert without_messages({"prompt": odd}) == {"prompt": odd}


@pytest.mark.parametrize(("source", "target"), [("png", "png"), ("webp", "webp"), ("webp", "jpg")])
def test_a_marked_file_holds_no_earlier_client(tmp_path, source, target):
    info, exif = PngImagePlugin.PngInfo(), Image.Exif()
    info.add_text("prompt", json.dumps(PROMPT))
    info.add_itxt("workflow", json.dumps(WORKFLOW, ensure_ascii=False), zip=True)
    if source == "webp":
        exif.load(new_metadata("WEBP", GRAPHS, False).exif)
    exif[0x8298] = "Copyright Ada"
    photo().save(tmp_path / f"in.{source}", pnginfo=info, exif=exif)
    mark = make_mark(Key("test", bytes(32)), "Initech")
    saved = save_marked(open_picture(tmp_path / f"in.{source}"), mark, tmp_path / f"out.{target}")
    assert graphs_in(open_picture(tmp_path / f"out.{target}").metadata) == without_messages(GRAPHS)
    assert b"Acme" not in saved.data and b"Copyright Ada" in saved.data and "workflow" in saved.notes[-1]
    (entry,) = mark.key.record.page()
    assert (entry.name, entry.prompt, entry.seed) == (f"out.{target}", "a fox", 42)


@pytest.mark.parametrize("depth", [600, 100_000])
def test_a_workflow_too_deep_to_clean_is_refused(tmp_path, depth):
    info = PngImagePlugin.PngInfo()
    info.add_text("prompt", '{"1": ' * depth + json.dumps(PROMPT) + "}" * depth)
    photo().save(tmp_path / "in.png", pnginfo=info)
    mark = make_mark(Key("test", bytes(32)), "Initech")
    with pytest.raises(GrowError, match="nested too deeply"):
        save_marked(open_picture(tmp_path / "in.png"), mark, tmp_path / "out.png")
    assert not (tmp_path / "out.png").exists()


def test_each_recipient_has_a_safe_label_of_their_own():
    labels = recipients_in([" Zoë B. ", "", "../x", "Ann", "ann", "Ann", "CON", "???"])
    assert list(labels) == ["Zoë B.", "../x", "Ann", "ann", "CON", "???"]
    assert (labels["Zoë B."], labels["../x"]) == ("Zoë_B", "x")
    assert len({label.lower() for label in labels.values()} - {"", "con"}) == 6


def test_a_label_keeps_a_names_vowels():
    assert list(recipients_in(["कविता", "สมศักดิ์"]).values()) == ["कविता", "สมศักดิ์"]
