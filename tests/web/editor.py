"""The real front end in a browser, driven as a user would where that is the point."""

import base64
import io
import re
import time
from contextlib import contextmanager
from functools import cache
from mimetypes import guess_type
from urllib.parse import quote

import pytest
import skimage.data
from PIL import Image

from grow_core import KeyStore, Mark, Origin, make_mark, mark_picture, record_picture
from grow_core.signal.pixels import to_image, to_pixels
from harness.graph import Graph
from harness.layout import PACK_NAME

PATIENCE = 120_000  # milliseconds; nothing here is a test of speed
CHECK, MARK, STRESS = (
    "Check a picture for your watermark",
    "Watermark an existing picture",
    "Stress test your watermark",
)
GENERATE, FLUX = "Watermark while generating", "Watermark Flux with the model patch"
SAVE = "Watermark on saving"
COFFEE = Image.fromarray(skimage.data.coffee())
one_renderer = pytest.mark.parametrize("open_editor", ["canvas"], indirect=True)  # for what draws no node
_DROP = """(target, files, at = {}) => {
    const dataTransfer = new DataTransfer();
    for (const [name, type, data] of files) {
        const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name, { type }));
    }
    const pasting = new ClipboardEvent("paste", { clipboardData: dataTransfer, bubbles: true });
    if (at.paste) return target.dispatchEvent(pasting);
    for (const kind of ["dragenter", "dragover", "drop"]) {
        target.dispatchEvent(new DragEvent(kind, { ...at, bubbles: true, cancelable: true, dataTransfer }));
    }
}"""
_SEED_SECRETS = """() => {
    let made = 0;
    crypto.getRandomValues = (array) =>
        array.length === 32 ? array.fill(++made) : Crypto.prototype.getRandomValues.call(crypto, array);
}"""
_NODE = "const node = app.rootGraph.nodes.find((each) => each.type === type || each.title === type);"


def encoded(picture, kind="JPEG", **options):
    file = io.BytesIO()
    picture.save(file, kind, quality=90, **options)
    return file.getvalue()


@cache
def _marked(word, secret, message):
    return mark_picture(to_pixels(COFFEE), Mark(secret, message, word), strength=1.5).pixels


def marked(key, message, recorded=True):
    """The coffee cup. A test's key is one of a few, so each is marked only once."""
    mark = make_mark(key, message)
    pixels = _marked(mark.word, key, message)
    if recorded:
        record_picture(pixels, mark, Origin(name="coffee.png"))
    return to_image(pixels)


@contextmanager
def busy(server):
    """Holds the queue up."""
    graph = Graph()
    graph.add("Waits")
    prompt_id = server.queue(graph)
    while not server.get("/queue").json()["queue_running"]:
        time.sleep(0.02)
    try:
        yield
    finally:
        server.post("/interrupt", json={"prompt_id": prompt_id})
        server.wait(prompt_id)


def _sent(files):
    return [
        [name, guess_type(name)[0] or "", base64.b64encode(data).decode()] for name, data in files.items()
    ]


class Editor:
    """Nodes are named by their type or title. `errors` collects what the pack's scripts throw."""

    def __init__(self, browser, server, vue=False, palette="dark", **context):
        self.server = server
        self.keys = KeyStore(server.base / "user" / "__grow")
        settings = {
            "Comfy.TutorialCompleted": True,
            "Comfy.VueNodes.Enabled": vue,
            "Comfy.ColorPalette": palette,
            "Comfy.Minimap.Visible": False,
            "Comfy.Workflow.ShowMissingModelsWarning": False,
        }
        server.post("/settings", json=settings).raise_for_status()
        self.page = browser.new_page(**{"viewport": {"width": 1600, "height": 950}, **context})
        self.page.set_default_timeout(PATIENCE)
        elsewhere = re.compile(f"^(?!{re.escape(server.url)}/)http")
        self.page.route(elsewhere, lambda route: route.abort())
        self.errors = []
        self.page.on("pageerror", self._note)
        self.page.goto(server.url)
        self.page.wait_for_function("window.app?.extensionManager?.workflow.activeWorkflow")

    def _note(self, error):
        if PACK_NAME in (error.stack or "") and "GROW ran nothing" not in error.message:
            self.errors.append(error.stack)

    def own_key(self, name="default"):
        return self.keys.add(name, name.encode().ljust(32))

    def seed_secrets(self):
        """The page's new keys differ from each other but not between runs."""
        self.page.evaluate(_SEED_SECRETS)

    def forget(self):
        """What the pack keeps in the browser."""
        script = """async (pack) => {
            for (const store of [localStorage, sessionStorage]) {
                for (const name of Object.keys(store)) if (name.startsWith("GROW")) store.removeItem(name);
            }
            const { checkPage } = await import(`/extensions/${pack}/check.js`);
            for (const each of checkPage.querySelectorAll(".grow-progress button")) each.click();
            (await import(`/extensions/${pack}/results.js`)).forgetResults();
            app.extensionManager.sidebarTab.activeSidebarTabId = null;
        }"""
        self.page.evaluate(script, PACK_NAME)

    def template(self, name):
        return self.server.get(f"/api/workflow_templates/{PACK_NAME}/{quote(name)}.json").json()

    def open_template(self, name, tab=None):
        self.load(self.template(name), tab or name)

    def open_with_stock_saver(self):
        """The template that marks a picture, ending in the host's Save Image."""
        self.open_template(MARK)
        script = """const saver = LiteGraph.createNode("SaveImage");
            saver.pos = [...node.pos];
            app.rootGraph.add(saver);
            node.getInputNode(0).connect(node.getInputLink(0).origin_slot, saver, 0);
            app.rootGraph.remove(node);"""
        self.on_node("GROWSaveImage", script)
        self.settle()

    def load(self, workflow, name):
        """Open a workflow in a tab of its own."""
        self.page.evaluate("([data, name]) => app.loadGraphData(data, true, true, name)", [workflow, name])
        self.settle()
        self.shown(".grow-key-state").first.wait_for()

    def settle(self):
        """Wait until the nodes are laid out and drawn: before that, a dropped file would miss them."""
        self.page.evaluate("""async () => {
            for (let frame = 0; frame < 4; frame++) {
                app.canvas.setDirty(true, true);
                await new Promise(requestAnimationFrame);
            }
        }""")

    def saved(self):
        """The workflow as its file would hold it."""
        return self.page.evaluate("JSON.parse(JSON.stringify(app.rootGraph.serialize()))")

    def prompt(self):
        """What Run would send."""
        return self.page.evaluate("app.graphToPrompt().then((prompt) => prompt.output)")

    def inputs(self, node_type):
        """What Run would send for the one node of this type."""
        (inputs,) = [node["inputs"] for node in self.prompt().values() if node["class_type"] == node_type]
        return inputs

    def on_node(self, node, script, value=None):
        return self.page.evaluate(f"([type, value]) => {{ {_NODE} {script} }}", [node, value])

    def set(self, node, **values):
        script = """for (const [name, each] of Object.entries(value)) {
            const widget = node.widgets.find((widget) => widget.name === name);
            widget.value = each;
            widget.callback?.(each);
        }"""
        self.on_node(node, script, values)

    def drop_files(self, node, files, offset=(100, 200)):
        """Drop files at this offset from a node's corner."""
        script = f"""
            const place = value.offset.map((step, axis) => node.pos[axis] + step);
            const [x, y] = app.canvas.ds.convertOffsetToCanvas(place);
            const corner = app.canvas.canvas.getBoundingClientRect();
            const at = {{ clientX: corner.x + x, clientY: corner.y + y }};
            ({_DROP})(document.elementFromPoint(at.clientX, at.clientY), value.files, at);"""
        self.on_node(node, script, {"files": _sent(files), "offset": offset})

    def drop_on_sidebar(self, files, paste=False):
        script = f"(target, [files, paste]) => ({_DROP})(target, files, {{ paste }})"
        self.page.locator("body" if paste else ".grow-sidebar").evaluate(script, [_sent(files), paste])

    def drop(self, node, name, data):
        """Drop a file on a node, and wait until the node has taken it."""
        with self.page.expect_response("**/upload/image") as upload:
            self.drop_files(node, {name: data})
        taken = f"([type, name]) => {{ {_NODE} return node.widgets[0].value === name }}"
        self.page.wait_for_function(taken, arg=[node, upload.value.json()["name"]])

    def press_run(self):
        self.page.get_by_test_id("queue-button").get_by_text("Run").click()

    def queue(self, *answers):
        """Press Run, and these buttons of the dialogs that follow. Returns the run's id."""
        with self.page.expect_response(
            lambda reply: reply.request.method == "POST" and reply.url.endswith("/prompt")
        ) as sent:
            self.press_run()
            for answer in answers:
                self.answer(answer)
        assert sent.value.ok, sent.value.text()
        return sent.value.json()["prompt_id"]

    def run(self, *answers):
        """Returns how the server says it ended."""
        return self.server.wait(self.queue(*answers))

    def choice(self, text):
        return self.page.locator(".grow-dialog").get_by_role("button", name=text)

    def answer(self, text):
        self.choice(text).click()

    def sidebar(self, tab):
        if not self.shown(".grow-sidebar").count():
            self.page.locator(".grow-icon").click()
        self.page.locator(".grow-sidebar").get_by_role("tab", name=tab).click()
        return self.page.locator(".grow-sidebar")

    def download(self, button):
        """The name and bytes of the file that this button saves."""
        with self.page.expect_download() as download:
            button.click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def evidence(self, card, **fields):
        """The name and bytes of this card's page, with these boxes filled in."""
        card.get_by_role("button", name="Save evidence").click()
        for label, text in fields.items():
            self.page.locator(".grow-dialog").get_by_label(label).fill(text)
        return self.download(self.choice("Save page"))

    def type_message(self, text):
        """Into GROW Key's box, which each renderer labels in its own way."""
        box = "textarea[placeholder^='Your name'], .lg-node:has(select[aria-label='Pick a key']) textarea"
        self.shown(box).fill(text)

    def switch_to(self, tab):
        self.page.locator(".workflow-tab", has_text=tab).last.click()
        self.page.mouse.move(0, 500)  # or the tab's preview covers the nodes

    def dismiss(self):
        """Close any dialog and toast."""
        self.page.keyboard.press("Escape")
        self.page.evaluate(f"import('/extensions/{PACK_NAME}/panel.js').then((ours) => ours.dismissToasts())")

    def spill(self, node):
        """How far a node's panel reaches below the node, in pixels."""
        script = """
            const panel = node.widgets.at(-1).element.firstChild;
            const canvas = app.canvas.canvas.getBoundingClientRect();
            const drawn = canvas.y + app.canvas.ds.convertOffsetToCanvas([0, node.pos[1] + node.size[1]])[1];
            const bottom = panel.closest(".lg-node")?.getBoundingClientRect().bottom ?? drawn;
            return panel.getBoundingClientRect().bottom - bottom;"""
        self.settle()
        return self.on_node(node, script)

    def shown(self, selector):
        return self.page.locator(selector).locator("visible=true")
