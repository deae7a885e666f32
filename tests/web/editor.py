"""The real front end in a browser, driven as a user would where that is the point."""

import base64
import re
from urllib.parse import quote

from grow_core import KeyStore
from harness.layout import PACK_NAME

PATIENCE = 120_000  # milliseconds; nothing here is a test of speed
_NODE = "const node = app.rootGraph.nodes.find((each) => each.type === type || each.title === type);"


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
        if PACK_NAME in (error.stack or ""):
            self.errors.append(error.stack)

    def template(self, name):
        return self.server.get(f"/api/workflow_templates/{PACK_NAME}/{quote(name)}.json").json()

    def open_template(self, name, tab=None):
        self.load(self.template(name), tab or name)

    def load(self, workflow, name):
        """Open a workflow in a tab of its own."""
        self.page.evaluate("([data, name]) => app.loadGraphData(data, true, true, name)", [workflow, name])
        self.settle()
        self.shown(".grow-actions").wait_for()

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

    def drop(self, node, name, data):
        """Drop a file on a node, and wait until the node has taken it."""
        script = """
            const [x, y] = app.canvas.ds.convertOffsetToCanvas([node.pos[0] + 100, node.pos[1] + 200]);
            const corner = app.canvas.canvas.getBoundingClientRect();
            const dataTransfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(value.data), (letter) => letter.charCodeAt(0));
            dataTransfer.items.add(new File([bytes], value.name, { type: "image/jpeg" }));
            const at = { clientX: corner.x + x, clientY: corner.y + y, bubbles: true, cancelable: true };
            const target = document.elementFromPoint(at.clientX, at.clientY);
            for (const kind of ["dragenter", "dragover", "drop"]) {
                target.dispatchEvent(new DragEvent(kind, { ...at, dataTransfer }));
            }"""
        with self.page.expect_response("**/upload/image") as upload:
            self.on_node(node, script, {"name": name, "data": base64.b64encode(data).decode()})
        taken = f"([type, name]) => {{ {_NODE} return node.widgets[0].value === name }}"
        self.page.wait_for_function(taken, arg=[node, upload.value.json()["name"]])

    def run(self):
        """Press Run, and return how the server says it ended."""
        with self.page.expect_response(
            lambda reply: reply.request.post_data and "/prompt" in reply.url
        ) as sent:
            self.page.get_by_test_id("queue-button").get_by_text("Run").click()
        assert sent.value.ok, sent.value.text()
        return self.server.wait(sent.value.json()["prompt_id"])

    def type_message(self, text):
        """Into GROW Key's box, which each renderer labels in its own way."""
        box = "textarea[placeholder^='Your name'], .lg-node:has(.grow-actions) textarea"
        self.shown(box).fill(text)

    def switch_to(self, tab):
        self.page.locator(".workflow-tab", has_text=tab).last.click()
        self.page.mouse.move(0, 500)  # or the tab's preview covers the nodes

    def dismiss(self):
        """Close any dialog and toast."""
        self.page.keyboard.press("Escape")
        script = "const { removeAll, dismissAll } = app.extensionManager.toast; (removeAll ?? dismissAll)()"
        self.page.evaluate(f"() => {{ {script} }}")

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
