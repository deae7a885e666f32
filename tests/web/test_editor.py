"""The panels and templates, in both renderers of the real front end."""

import re

import pytest
from playwright.sync_api import expect

from grow_core import read_picture
from grow_core.signal.pixels import to_pixels
from harness.install import ROOT
from harness.layout import PACK_NAME
from tests.web.editor import (
    CHECK,
    COFFEE,
    FLUX,
    GENERATE,
    MARK,
    SAVE,
    STRESS,
    busy,
    encoded,
    marked,
    one_renderer,
)

TEMPLATES = sorted(path.stem for path in (ROOT / "example_workflows").glob("*.json"))
GUIDANCE = {"strength": 1, "start_percent": 0, "end_percent": 0.5, "hold": True}
KEY = {"GROWKey": {"key_name": "default", "message": ""}}
SAVED = {"GROWSaveImage": {"format": "PNG", "message": "", "recipients": "", "strength": 1}}
HIRES = "Watermark a hires fix"
VALUES = {
    CHECK: {"GROWExtract": {"require": False}, **KEY},
    FLUX: {"GROWModelPatch": GUIDANCE, "KSampler": {"steps": 4, "cfg": 1}, **KEY, **SAVED},
    HIRES: {"GROWGuidedKSampler": {"steps": 14, "denoise": 0.55, **GUIDANCE}, **KEY, **SAVED},
    MARK: {"GROWMarkImage": {"strength": 1}, "GROWExtract": {"require": True}, **KEY, **SAVED},
    STRESS: {"GROWStressTest": {"suite": "posting", "blind": False, "mark_strength": 1}, **KEY},
    GENERATE: {"GROWGuidedKSampler": {"steps": 20, "cfg": 8, "denoise": 1, **GUIDANCE}, **KEY, **SAVED},
    SAVE: {"KSampler": {"steps": 20, "cfg": 8, "denoise": 1}, **SAVED},
    "Watermark a folder of files": {"GROWMarkFiles": {"source": "portfolio", "recipients": ""}},
    "Watermark a video": {"GROWMarkVideo": {"strength": 1}, **KEY},
    "Check a video for your watermark": {"GROWExtractVideo": {"frame_rate": 24}},
}


def widget_values(workflow):
    return {node["id"]: node["widgets_values"] for node in workflow["nodes"] if "GROW" in node["type"]}


@one_renderer
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_loads_whole(editor, name):
    editor.open_template(name)
    for node_type, values in VALUES[name].items():
        assert values.items() <= editor.inputs(node_type).items()
    template = editor.template(name)
    assert widget_values(editor.saved()) == widget_values(template)
    known = editor.page.evaluate("Object.keys(LiteGraph.registered_node_types)")
    assert {node["type"] for node in template["nodes"]} <= set(known)
    for node in editor.prompt().values():
        assert (
            editor.server.node_info[node["class_type"]]["input"]["required"].keys() <= node["inputs"].keys()
        )


@one_renderer
def test_the_stress_template_runs_to_a_sheet(editor):
    editor.own_key()
    editor.open_template(STRESS)
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    editor.set("GROWStressTest", suite="light")
    result = editor.run()
    expect(editor.shown(".grow-status").filter(has_text="survived")).to_contain_text("of 8 edits")
    (sheet,) = editor.server.pictures(result, str(editor.on_node("PreviewImage", "return node.id")))
    assert min(sheet.size) > 1000
    assert editor.keys.load("default").record.count() == 0

    # The canvas loads a preview as it draws it. Drawing must not throw once that is taken away, either.
    preview = "app.rootGraph.findNodesByType('PreviewImage')[0]"
    showing = f"() => (app.canvas.draw(true, true), {preview}.imgs?.length)"
    editor.page.wait_for_function(showing, polling=200)
    editor.set("GROWStressTest", suite="all")
    script = "() => app.api.addEventListener('progress', () => app.api.interrupt(null), { once: true })"
    editor.page.evaluate(script)
    assert editor.run().interrupted
    editor.page.wait_for_function(f"() => !({showing})()", polling=200)

    editor.set("GROWStressTest", suite="light")
    editor.run()
    expect(editor.shown(".grow-status").filter(has_text="survived")).to_have_count(1)
    editor.drop("LoadImage", "smaller.jpg", encoded(COFFEE.resize((510, 340))))
    with busy(editor.server):
        editor.server.post("/queue", json={"delete": [editor.queue()]})
    expect(editor.shown(".grow-status").filter(has_text="survived")).to_have_count(0)


def test_a_files_name_takes_the_hosts_patterns(editor):
    editor.open_template(GENERATE)
    editor.set("GROWGuidedKSampler", steps=7)
    editor.set("GROWSaveImage", filename_prefix="%date:yyyy%/art-%GROWGuidedKSampler.steps%")
    year = editor.page.evaluate("new Date().getFullYear()")
    assert editor.inputs("GROWSaveImage")["filename_prefix"] == f"{year}/art-7"
    assert "%date:yyyy%" in str(editor.saved())


def test_save_and_reload_keeps_all_values(editor):
    editor.open_template(GENERATE)
    editor.type_message("Zoë <3\n第二行")
    changes = {"seed": 7, "strength": 1.5, "start_percent": 0.25, "end_percent": 0.75, "hold": False}
    editor.set("GROWGuidedKSampler", **changes)
    editor.set("GROWSaveImage", format="WebP", recipients="Acme\nZoë", ai_label=True)
    editor.set("GROWKey", key_name="studio")
    before = editor.prompt()
    editor.load(editor.saved(), "reloaded")
    assert editor.prompt() == before
    assert changes.items() <= editor.inputs("GROWGuidedKSampler").items()
    assert editor.inputs("GROWKey") == {"key_name": "studio", "message": "Zoë <3\n第二行"}


def without_vae_input(workflow):
    """As the release before that input saved it."""
    (node,) = [each for each in workflow["nodes"] if each["type"] in ("GROWGuidedKSampler", "GROWModelPatch")]
    (link,) = [each["link"] for each in node["inputs"] if each["name"] == "vae"]
    node["inputs"] = [each for each in node["inputs"] if each["name"] != "vae"]
    workflow["links"] = [each for each in workflow["links"] if each[0] != link]
    workflow["nodes"][0]["outputs"][2]["links"].remove(link)
    return workflow


@one_renderer
def test_the_only_vae_is_connected_to_an_old_workflow_and_to_a_new_node(editor):
    editor.load(without_vae_input(editor.template(GENERATE)), "old")
    assert editor.inputs("GROWGuidedKSampler")["vae"] == ["1", 2]
    editor.page.evaluate("() => { app.rootGraph.add(LiteGraph.createNode('VAELoader')) }")  # and left unused
    editor.page.evaluate("() => { app.rootGraph.add(LiteGraph.createNode('GROWModelPatch')) }")
    editor.settle()
    assert editor.inputs("GROWModelPatch")["vae"] == ["1", 2]

    editor.on_node("GROWGuidedKSampler", "node.disconnectInput(node.findInputSlot('vae'))")
    editor.load(editor.saved(), "unwired on purpose")
    assert "vae" not in editor.inputs("GROWGuidedKSampler")


@one_renderer
def test_no_vae_is_picked_from_two(editor):
    editor.open_template(GENERATE)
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


@one_renderer
@pytest.mark.parametrize("name", [GENERATE, HIRES, FLUX, SAVE])
def test_a_sampling_template_saves_a_marked_picture(editor, name):
    editor.open_template(name)
    editor.set("GROWSaveImage" if name == SAVE else "GROWKey", message="@ada_paint")
    result = editor.server.run(
        with_stand_in(editor, *(("Flux", "FLOW") if name == FLUX else ("SD15", "EPS")))
    )
    wired = [
        node for node in editor.prompt().values() if "GROW" in node["class_type"] and "vae" in node["inputs"]
    ]
    assert len(wired) == (name != SAVE)
    (picture,) = editor.server.pictures(result, str(editor.on_node("GROWSaveImage", "return node.id")))
    reading = read_picture(to_pixels(picture), editor.keys.load("default"))
    assert (reading.message, reading.caution) == ("@ada_paint", None)


def test_grow_save_image_is_a_whole_set_up_whose_card_outlasts_a_new_seed(editor):
    editor.open_template(SAVE)
    script = """const checkpoint = LiteGraph.createNode('StandInCheckpoint');
        const picture = LiteGraph.createNode('LoadImage');
        for (const each of [checkpoint, picture]) { each.pos = [0, 2000]; app.rootGraph.add(each); }
        picture.widgets[0].value = value;
        picture.connect(0, checkpoint, checkpoint.findInputSlot('image'));
        node.outputs.forEach(({ links }, slot) => [...links].map((id) => app.rootGraph.getLink(id)).forEach(
            (link) => checkpoint.connect(slot, app.rootGraph.getNodeById(link.target_id), link.target_slot)));
        app.rootGraph.remove(node);"""
    editor.on_node(
        "CheckpointLoaderSimple", script, editor.server.upload(COFFEE.resize((512, 512)), "square.png")
    )
    editor.set("KSampler", steps=2)
    editor.set("GROWSaveImage", message="@ada")
    seed = editor.inputs("KSampler")["seed"]
    editor.run("Make my key")
    editor.answer("Later")
    expect(editor.shown(".grow-status.grow-ok")).to_contain_text("Saved GROW_")
    expect(editor.shown(".grow-backup")).to_be_visible()
    assert editor.inputs("KSampler")["seed"] != seed


def test_the_blueprint_marks_and_asks_about_a_friends_message(editor):
    key = editor.own_key()
    editor.open_with_stock_saver()
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    ((id, listed),) = [
        each for each in editor.server.get("/global_subgraphs").json().items() if "GROW" in each[1]["name"]
    ]
    script = """const graph = app.rootGraph;
        for (const each of graph.nodes.filter(({ type }) => type.startsWith('GROW'))) graph.remove(each);
        const { nodes, definitions } = JSON.parse(value);
        app.canvas._deserializeItems({ nodes, subgraphs: definitions.subgraphs }, { position: [450, 50] });
        const blueprint = graph.nodes.find((each) => each.subgraph);
        node.connect(0, blueprint, 0);
        blueprint.connect(0, graph.findNodesByType('SaveImage')[0], 0);
        blueprint.widgets[0].value = '@friend';"""
    editor.on_node("LoadImage", script, editor.server.get(f"/global_subgraphs/{id}").json()["data"])
    editor.settle()
    editor.forget()  # that it was typed here
    editor.page.evaluate("(data) => app.loadGraphData(data, true, true, 'with a blueprint')", editor.saved())
    editor.settle()
    result = editor.run("Yes, it is mine")
    (picture,) = editor.server.pictures(result, str(editor.on_node("SaveImage", "return node.id")))
    assert read_picture(to_pixels(picture), key).message == "@friend"
    assert "watermark" in listed["name"]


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


@one_renderer
def test_the_odds_never_claim_more_than_the_p_value(editor):
    script = f"(all) => import('/extensions/{PACK_NAME}/cards.js').then(({{ odds }}) => all.map(odds))"
    odds = editor.page.evaluate(script, [1e-6, 1.1e-7, 9e-9, 1e-9, 2e-12, 1e-40, 0])
    sizes = ["a million", "a million", "100 million", "a billion", "100 billion", "a trillion", "a trillion"]
    assert odds == [f"less than 1 in {size}" for size in sizes]


def queue_as_the_editor(editor, prompt):
    extra = {"extra_pnginfo": {"workflow": editor.saved()}}
    queued = {"prompt": prompt, "client_id": editor.page.evaluate("app.api.clientId"), "extra_data": extra}
    editor.server.post("/prompt", json=queued).raise_for_status()


@one_renderer
def test_the_samplers_card_says_how_much_of_the_mark_grew(editor):
    editor.own_key()
    editor.open_template(GENERATE)
    editor.set("GROWGuidedKSampler", steps=4)
    queue_as_the_editor(editor, with_stand_in(editor, "Flux", "FLOW"))
    expect(editor.shown(".grow-status").filter(has_text="grew")).to_contain_text(
        re.compile(r"\d+% of it grew")
    )
    expect(editor.shown(".grow-status").filter(has_text="Saved")).to_be_visible()
    assert [bool(entry.name) for entry in editor.keys.load("default").record.entries()] == [True]


def test_a_batchs_warnings_make_one_toast_and_stay_on_the_patch(editor):
    editor.own_key()
    editor.open_template(FLUX)
    editor.set("GROWModelPatch", strength=0.05)
    prompt = with_stand_in(editor, "Flux", "FLOW")
    prompt = {id: node for id, node in prompt.items() if not re.search("Save|Extract", node["class_type"])}
    (decode,) = [id for id, node in prompt.items() if node["class_type"] == "VAEDecode"]
    prompt["shown"] = {"class_type": "PreviewImage", "inputs": {"images": [decode, 0]}}
    for node in prompt.values():
        node["inputs"].update({"batch_size": 3} if "batch_size" in node["inputs"] else {})
    queue_as_the_editor(editor, prompt)
    expect(editor.shown(".grow-status").filter(has_text="NOT MARKED")).to_have_count(3)
    expect(editor.page.get_by_text("And 2 more").first).to_be_visible()
    assert editor.page.get_by_text("Picture 2 of 3").count() == 1


@one_renderer
def test_a_search_for_watermark_finds_the_nodes(editor):
    editor.open_template(CHECK)
    # Not by a double click: the front end ignores one whose presses fall in the same tick of its clock.
    editor.page.evaluate("app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
    editor.page.locator("input:focus").fill("watermark")
    for name in ("GROW Mark Image", "GROW Extract", "GROW Guided KSampler"):
        expect(editor.page.get_by_role("option").filter(has_text=name).first).to_be_attached()
    assert all("watermark" in name.lower() for name in TEMPLATES)


@one_renderer
def test_expert_inputs_are_folded_unless_they_were_changed(editor):
    shown = "return node.widgets.filter((each) => node.isWidgetVisible(each)).map(({ name }) => name)"
    editor.open_template(GENERATE)
    assert not {"hold", "start_percent"} & set(editor.on_node("GROWGuidedKSampler", shown))
    assert editor.on_node("GROWKey", shown)[0] == "message"
    editor.set("GROWGuidedKSampler", hold=False)
    editor.load(editor.saved(), "changed")
    assert "hold" in editor.on_node("GROWGuidedKSampler", shown)


@one_renderer
def test_app_mode_gives_the_verdict(editor):
    if not editor.page.evaluate(
        "app.extensionManager.command.commands.some(({ id }) => id === 'Comfy.ToggleLinear')"
    ):
        pytest.skip("This front end has no App mode.")
    editor.open_template(CHECK)
    editor.drop("LoadImage", "app.jpg", encoded(marked(editor.own_key(), "42")))
    command = "(id) => app.extensionManager.command.execute(id)"
    editor.page.evaluate(command, "Comfy.ToggleLinear")
    try:
        expect(editor.page.locator("#graph-canvas")).to_be_hidden()
        editor.page.evaluate(command, "Comfy.QueuePrompt")
        expect(editor.page.get_by_text("Mark found: “42”").first).to_be_attached()
    finally:
        editor.page.evaluate(command, "Comfy.ToggleLinear")


@one_renderer
@pytest.mark.parametrize("name", [HIRES, FLUX])
def test_a_wide_template_fits_a_laptop_at_a_zoom_that_draws_text(editor, name):
    size = editor.page.viewport_size
    editor.page.set_viewport_size({"width": 1366, "height": 768})
    try:
        script = "(data) => app.loadGraphData(data, true, true, 'wide', { openSource: 'template' })"
        editor.page.evaluate(script, workflow := editor.template(name))
        editor.page.wait_for_function(f"app.canvas.ds.scale !== {workflow['extra']['ds']['scale']}")
        editor.settle()
        assert editor.page.evaluate("[app.canvas.ds.scale >= 0.6, app.canvas.low_quality]") == [True, False]
    finally:
        editor.page.set_viewport_size(size)
