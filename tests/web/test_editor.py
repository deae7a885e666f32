"""The panels and templates, in both renderers of the real front end."""

import io
import json
import uuid

import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect

from grow_core import Key, KeyStore, make_mark, mark_picture
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.store.backup import export_key
from grow_core.stress.edits import resize
from harness.install import ROOT
from harness.layout import PACK_NAME

pytestmark = pytest.mark.server

COFFEE = Image.fromarray(skimage.data.coffee())
TEMPLATES = sorted(path.stem for path in (ROOT / "example_workflows").glob("*.json"))
GUIDANCE = {"strength": 1, "start_percent": 0, "end_percent": 0.5, "hold": True}
GUARDED = {"GROWExtract": {"require": True}}
VALUES = {
    "Check a picture": {"GROWExtract": {"require": False}},
    "Flux with the model patch": {"GROWModelPatch": GUIDANCE, "KSampler": {"steps": 4, "cfg": 1}, **GUARDED},
    "Hires fix": {"GROWGuidedKSampler": {"steps": 14, "denoise": 0.55, **GUIDANCE}, **GUARDED},
    "Mark an existing picture": {"GROWMarkImage": {"strength": 1}, **GUARDED},
    "Stress test": {"GROWStressTest": {"suite": "posting", "blind": False}},
    "Text to image": {"GROWGuidedKSampler": {"steps": 20, "cfg": 8, "denoise": 1, **GUIDANCE}, **GUARDED},
}


def jpeg(picture, quality=90):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return file.getvalue()


def marked(key, message):
    return to_image(mark_picture(to_pixels(COFFEE), make_mark(key, message), strength=1.5).pixels)


def check(editor, picture):
    """Run the checking template in a new tab, and return the tab's name."""
    tab = uuid.uuid4().hex[:8]
    editor.open_template("Check a picture", tab)
    editor.drop("LoadImage", "posted.jpg", jpeg(picture))
    editor.run()
    return tab


def widget_values(workflow):
    return {node["id"]: node["widgets_values"] for node in workflow["nodes"] if "GROW" in node["type"]}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_loads_whole(editor, name):
    editor.open_template(name)
    for node_type, values in {"GROWKey": {"key_name": "default", "message": ""}, **VALUES[name]}.items():
        assert values.items() <= editor.inputs(node_type).items()
    template = editor.template(name)
    assert widget_values(editor.saved()) == widget_values(template)
    known = editor.page.evaluate("Object.keys(LiteGraph.registered_node_types)")
    assert {node["type"] for node in template["nodes"]} <= set(known)
    for node in editor.prompt().values():
        assert (
            editor.server.node_info[node["class_type"]]["input"]["required"].keys() <= node["inputs"].keys()
        )


def test_a_new_user_marks_posts_and_checks(editor):
    editor.open_template("Mark an existing picture")
    expect(editor.shown(".grow-key-state")).to_contain_text("No key yet")
    editor.drop("LoadImage", "coffee.jpg", jpeg(COFFEE))
    editor.type_message("@ada_paint")
    result = editor.run()
    expect(editor.shown(".grow-reading")).to_contain_text("@ada_paint")
    expect(editor.shown(".grow-status.grow-warning")).to_contain_text("Back it up")
    key = editor.keys.load("default")
    expect(editor.shown(".grow-key-state")).to_contain_text(f"{key.fingerprint}Back up{key.folder}")
    assert editor.spill("GROWMarkImage") < 0

    (saved,) = editor.server.pictures(result, str(editor.on_node("SaveImage", "return node.id")))
    check(editor, resize(saved, 0.8))
    for text in ("Mark found", "@ada_paint", "less than 1 in", "scaled 0.80", "First marked"):
        expect(editor.shown(".grow-reading")).to_contain_text(text)


def test_a_card_shows_html_as_text_survives_a_tab_switch_and_is_not_saved(editor):
    message = "<img src=x onerror=alert(1)><b>Zoë</b>"
    tab = check(editor, marked(editor.keys.create("default"), message))
    expect(editor.shown(".grow-message")).to_have_text(message)
    assert editor.page.locator(".grow-reading img, .grow-reading b").count() == 0
    assert "Zo" not in json.dumps([editor.saved(), editor.prompt()])

    editor.open_template("Check a picture")
    expect(editor.shown(".grow-waiting")).to_be_visible()
    editor.switch_to(tab)
    expect(editor.shown(".grow-message")).to_have_text(message)


def test_a_verdict_is_never_left_beside_another_picture(editor):
    check(editor, marked(editor.keys.create("default"), "42"))
    expect(editor.shown(".grow-verdict")).to_have_text("Mark found")
    editor.drop("LoadImage", "unmarked.jpg", jpeg(COFFEE))
    expect(editor.shown(".grow-waiting")).to_be_visible()
    editor.run()
    expect(editor.shown(".grow-verdict")).to_have_text("Not found")


def test_a_failed_run_takes_back_the_last_verdict(editor):
    editor.open_template("Mark an existing picture")
    editor.drop("LoadImage", "coffee.jpg", jpeg(COFFEE))
    editor.run()
    expect(editor.shown(".grow-verdict")).to_have_text("Mark found")
    editor.set("GROWMarkImage", strength=0)
    assert "'require' is on" in editor.run().message
    expect(editor.shown(".grow-waiting")).to_be_visible()


def test_a_batch_gets_a_card_for_each_picture(editor):
    key, no_ledger = editor.keys.add("default", bytes(32)), Key("default", bytes(32))
    frames = [marked(key, ""), marked(no_ledger, "a text that is in another machine's ledger"), COFFEE]
    file = io.BytesIO()
    frames[0].save(file, "PNG", save_all=True, append_images=frames[1:])
    editor.open_template("Check a picture")
    editor.drop("LoadImage", "batch.png", file.getvalue())
    editor.run()
    expect(editor.shown(".grow-verdict")).to_have_text(
        ["Mark found", "Marked, message unreadable", "Not found"]
    )
    expect(editor.shown(".grow-reading").nth(1)).to_contain_text("Fingerprint")
    assert editor.spill("GROWExtract") < 0


def test_the_stress_template_runs_to_a_sheet(editor):
    editor.open_template("Stress test")
    editor.drop("LoadImage", "coffee.jpg", jpeg(COFFEE))
    editor.set("GROWStressTest", suite="light")
    result = editor.run()
    expect(editor.shown(".grow-status").filter(has_text="survived")).to_contain_text("of 8 edits. PSNR")
    (sheet,) = editor.server.pictures(result, str(editor.on_node("PreviewImage", "return node.id")))
    assert min(sheet.size) > 1000


def test_save_and_reload_keeps_all_values(editor):
    editor.open_template("Text to image")
    editor.type_message("Zoë <3\n第二行")
    changes = {"seed": 7, "strength": 1.5, "start_percent": 0.25, "end_percent": 0.75, "hold": False}
    editor.set("GROWGuidedKSampler", **changes)
    editor.set("GROWExtract", require=False)
    editor.set("GROWKey", key_name="studio")
    before = editor.prompt()
    editor.load(editor.saved(), "reloaded")
    assert editor.prompt() == before
    assert changes.items() <= editor.inputs("GROWGuidedKSampler").items()
    assert editor.inputs("GROWKey") == {"key_name": "studio", "message": "Zoë <3\n第二行"}


def test_the_key_panel_follows_the_message_as_it_is_typed(editor):
    editor.open_template("Check a picture")
    for message, state in (
        ("@ada", "Travels whole"),
        ("Ada Lovelace", "Needs the ledger"),
        ("x" * 1001, "1,000"),
    ):
        editor.type_message(message)
        expect(editor.shown(".grow-message-state")).to_contain_text(state)


def test_a_key_that_one_lacks_is_named_and_another_can_be_picked(editor):
    mine = editor.keys.create("mine")
    editor.open_template("Check a picture")
    editor.set("GROWKey", key_name="a-strangers")
    expect(editor.shown(".grow-key-state")).to_contain_text("You have no key “a-strangers”")
    assert editor.spill("GROWKey") < 0
    editor.shown(".grow-actions select").select_option("mine")
    expect(editor.shown(".grow-key-state")).to_contain_text(mine.fingerprint)
    assert editor.inputs("GROWKey")["key_name"] == "mine"


def test_the_buttons_make_and_import_keys(editor, tmp_path):
    editor.open_template("Check a picture")
    editor.shown(".grow-actions").get_by_text("New key").click()
    name = editor.page.get_by_role("dialog").get_by_role("textbox")
    name.fill("Studio")
    name.press("Enter")
    expect(editor.page.get_by_text("Made the key “studio”").first).to_be_visible()
    expect(editor.shown(".grow-key-state")).to_contain_text(editor.keys.load("studio").fingerprint)

    home = KeyStore(tmp_path)
    key = home.create("studio")
    (tmp_path / "backup.txt").write_bytes(export_key(home, "studio"))
    with editor.page.expect_file_chooser() as chooser:
        editor.shown(".grow-actions").get_by_text("Import").click()
    chooser.value.set_files(tmp_path / "backup.txt")
    expect(editor.shown(".grow-key-state")).to_contain_text(key.fingerprint)
    assert editor.inputs("GROWKey")["key_name"] == "studio-2"


def test_a_patchs_warning_is_a_toast_and_stays_on_the_patch(editor):
    editor.open_template("Flux with the model patch")
    prompt = with_stand_in(editor, "Flux", "FLOW")
    for node in prompt.values():
        if node["class_type"] == "GROWModelPatch":
            node["inputs"]["strength"] = 0
    client = editor.page.evaluate("app.api.clientId")
    editor.server.wait(
        editor.server.post("/prompt", json={"prompt": prompt, "client_id": client}).json()["prompt_id"]
    )
    expect(editor.page.get_by_role("alert").filter(has_text="Strength is 0")).to_be_visible()
    expect(editor.shown(".grow-status.grow-warning")).to_contain_text("KSampler (#27): Strength is 0")


def without_vae_input(workflow):
    """As the release before that input saved it."""
    (node,) = [each for each in workflow["nodes"] if each["type"] in ("GROWGuidedKSampler", "GROWModelPatch")]
    (link,) = [each["link"] for each in node["inputs"] if each["name"] == "vae"]
    node["inputs"] = [each for each in node["inputs"] if each["name"] != "vae"]
    workflow["links"] = [each for each in workflow["links"] if each[0] != link]
    workflow["nodes"][0]["outputs"][2]["links"].remove(link)
    return workflow


def test_the_only_vae_is_connected_to_an_old_workflow_and_to_a_new_node(editor):
    editor.load(without_vae_input(editor.template("Text to image")), "old")
    assert editor.inputs("GROWGuidedKSampler")["vae"] == ["1", 2]
    editor.page.evaluate("() => { app.rootGraph.add(LiteGraph.createNode('VAELoader')) }")  # and left unused
    editor.page.evaluate("() => { app.rootGraph.add(LiteGraph.createNode('GROWModelPatch')) }")
    editor.settle()
    assert editor.inputs("GROWModelPatch")["vae"] == ["1", 2]

    editor.on_node("GROWGuidedKSampler", "node.disconnectInput(node.findInputSlot('vae'))")
    editor.load(editor.saved(), "unwired on purpose")
    assert "vae" not in editor.inputs("GROWGuidedKSampler")


def test_no_vae_is_picked_from_two(editor):
    editor.open_template("Text to image")
    editor.page.evaluate("""() => {
        const [loader, encode, patch] = ['VAELoader', 'VAEEncode', 'GROWModelPatch'].map((type) => {
            const node = LiteGraph.createNode(type);
            app.rootGraph.add(node);
            return node;
        });
        loader.connect(0, encode, 1);
    }""")
    editor.settle()
    assert "vae" not in editor.inputs("GROWModelPatch")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Text to image", ("SD15", "EPS")),
        ("Hires fix", ("SD15", "EPS")),
        ("Flux with the model patch", ("Flux", "FLOW")),
    ],
)
def test_a_sampling_template_saves_a_marked_picture(editor, name, family):
    editor.open_template(name)
    editor.type_message("@ada_paint")
    result = editor.server.run(with_stand_in(editor, *family))
    assert any("vae" in node["inputs"] for node in editor.prompt().values() if "GROW" in node["class_type"])
    (reading,) = result.output(str(editor.on_node("GROWExtract", "return node.id")))["grow_readings"]
    assert reading["message"] == "@ada_paint"


def with_stand_in(editor, latent_format, sampling):
    """The open workflow, at 512², with the stand-in for its checkpoint."""
    prompt = editor.prompt()
    for node in prompt.values():
        if node["class_type"] == "CheckpointLoaderSimple":
            inputs = {
                "image": ["picture", 0],
                "latent_format": latent_format,
                "sampling": sampling,
                "spread": 0,
            }
            node.update(class_type="StandInCheckpoint", inputs=inputs)
        elif "width" in node["inputs"]:
            node["inputs"].update(width=512, height=512)
    image = editor.server.upload(COFFEE.resize((512, 512)), "square.png")
    return {**prompt, "picture": {"class_type": "LoadImage", "inputs": {"image": image}}}


def test_the_odds_never_claim_more_than_the_p_value(editor):
    script = f"(all) => import('/extensions/{PACK_NAME}/cards.js').then(({{ odds }}) => all.map(odds))"
    odds = editor.page.evaluate(script, [1e-6, 1.1e-7, 9e-9, 1e-9, 2e-12, 1e-40, 0])
    sizes = ["a million", "a million", "100 million", "a billion", "100 billion", "a trillion", "a trillion"]
    assert odds == [f"less than 1 in {size}" for size in sizes]
