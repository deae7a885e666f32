"""Keys, as a user with only a browser has them."""

import io
import re
import shutil
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from grow_core import KeyStore
from grow_core.keys.credit import Credit
from grow_core.stress.edits import resize
from tests.core.keys.entries import entry, export_history
from tests.web.editor import CHECK, COFFEE, MARK, encoded, marked, one_renderer

LONG = "Painted by Zoë, for the spring show"


def test_a_new_user_marks_backs_up_loses_the_machine_and_restores(editor):
    editor.open_template(MARK)
    expect(editor.shown(".grow-key-state").first).to_contain_text("No key yet")
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    editor.type_message(LONG)
    with editor.page.expect_download() as download:
        result = editor.run("Make my key")
    expect(editor.shown(".grow-reading.grow-ok")).to_contain_text(LONG)
    (saved,) = editor.server.pictures(result, str(editor.on_node("GROWSaveImage", "return node.id")))
    (recorded,) = editor.keys.load("default").record.entries()
    assert recorded.name.startswith("GROW_") and recorded.sha256
    file, warning = download.value.path().read_bytes(), editor.shown(".grow-panel .grow-backup")
    expect(warning).to_contain_text("Not backed up. If the key")
    editor.answer("I have saved it")
    expect(warning).to_have_count(0)
    secret = editor.keys.key_file("default").split()[3]
    assert secret.decode() not in editor.page.evaluate("JSON.stringify([localStorage, sessionStorage])")

    shutil.rmtree(editor.keys.root)
    sidebar = editor.sidebar("Keys")
    expect(sidebar).to_contain_text("Everyone on a shared server shares its keys")
    editor.drop_on_sidebar({"grow-key-default.txt": file})
    expect(sidebar.locator(".grow-key.grow-ok")).to_contain_text("default")
    editor.drop_on_sidebar({"posted.jpg": encoded(resize(saved, 0.8))})
    expect(sidebar.locator(".grow-message")).to_have_text(LONG)
    expect(sidebar.locator(".grow-work")).to_be_visible()


@one_renderer
def test_a_recorded_picture_is_at_risk_until_its_download_is_confirmed(editor):
    key = editor.own_key()
    editor.server.post("/grow/key/saved", json={"name": "default", "part": "all"}).raise_for_status()
    marked(key, "@ada")
    sidebar = editor.sidebar("Keys")
    warning = sidebar.locator(".grow-backup")
    expect(warning).to_contain_text("1 recorded picture")
    name, file = editor.download(warning.get_by_role("button"))
    assert name == "grow-backup-default.txt" and editor.keys.key_file("default").split()[3] not in file
    editor.answer("Later")
    editor.sidebar("Keys")
    expect(warning).to_be_visible()
    key.record.merge(entry(n, thumbnail=bytes(3000)) for n in range(400))
    assert editor.download(sidebar.get_by_text("Full history"))[1].count(b"\npicture ") == 401
    editor.answer("I have saved it")
    expect(warning).to_have_count(0)


@one_renderer
def test_credit_is_set_once_and_the_button_keeps_the_focus(editor):
    key = editor.own_key()
    sidebar, form = editor.sidebar("Keys"), editor.page.locator(".grow-dialog")
    sidebar.get_by_role("button", name="Credit").click()
    form.get_by_label("Creator").fill("Zoë <b>")
    form.get_by_label("Copyright").fill("x" * 300)
    editor.answer("Save")
    expect(form).to_contain_text("Shorten it")
    form.get_by_label("Copyright").fill("© 2027")
    form.get_by_label("made with AI").check()
    editor.answer("Save")
    expect(sidebar.locator(".grow-key")).to_contain_text("Zoë <b>, © 2027, labelled as AI")
    assert key.credit == Credit("Zoë <b>", "© 2027", "", True)
    expect(sidebar.get_by_role("button", name="Credit")).to_be_focused()
    sidebar.get_by_role("tab", name="Keys").press("ArrowRight")
    expect(sidebar.get_by_role("tab", name="Pictures", selected=True)).to_be_focused()


@one_renderer
def test_a_refusal_to_run_goes_with_the_next_run(editor):
    editor.open_template(MARK)
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    editor.press_run()
    editor.answer("Cancel")
    refusal = editor.page.get_by_text("GROW ran nothing").locator("visible=true")
    expect(refusal.first).to_be_visible()
    editor.own_key()
    editor.page.evaluate("app.queuePrompt(0)")  # the toast covers Run
    expect(refusal).to_have_count(0)


@pytest.mark.parametrize(
    "wiring", [["Reroute"], ["StringConcatenate"], ["StringConcatenate", "Reroute", "subgraph"]]
)
@one_renderer
def test_a_friends_name_is_asked_about_whatever_its_wiring(editor, wiring):
    key = editor.own_key()
    editor.open_template(MARK)
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    script = """const types = ["PrimitiveString", ...value.filter((type) => type !== "subgraph")];
        const made = types.map((type) => {
            const each = LiteGraph.createNode(type);
            app.rootGraph.add(each);
            return each;
        });
        made[0].title = "Signature";
        made[0].widgets[0].value = "@friend";
        made.forEach((each, n) => each.connect(0, made[n + 1] ?? node, made[n + 1] ? 0 : "message"));
        if (value.includes("subgraph")) app.rootGraph.convertToSubgraph(new Set(made.slice(1)));"""
    editor.on_node("GROWKey", script, wiring)
    editor.load(editor.saved(), "a friend's")
    editor.press_run()
    expect(editor.page.locator(".grow-dialog")).to_contain_text("@friendin Signature (#")
    editor.answer("No, clear it")
    expect(editor.page.get_by_text("Type your own name into Signature").first).to_be_visible()
    assert "@friend" not in str(editor.prompt()) and len(key.ledger.words()) == 0


@one_renderer
def test_a_key_made_on_the_server_is_not_backed_up_until_the_user_has_a_copy(editor):
    key = editor.own_key()
    editor.open_template(CHECK)
    editor.shown(".grow-backup").get_by_role("button").click()
    expect(editor.page.locator(".grow-dialog code")).to_contain_text([str(key.folder), "key export default"])
    editor.answer("Close")
    expect(editor.shown(".grow-backup")).to_be_visible()
    editor.shown(".grow-backup").get_by_role("button").click()
    editor.answer("I have a copy")
    expect(editor.shown(".grow-backup")).to_have_count(0)


@one_renderer
def test_a_key_that_is_not_the_default_is_not_denied_and_a_history_does_not_pass_for_a_key(editor):
    editor.own_key("studio")
    editor.open_template(MARK)
    expect(editor.shown(".grow-key-state")).to_contain_text("No default key")
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    editor.press_run()
    with editor.page.expect_file_chooser() as chooser:
        editor.answer("Import mine")
    history = export_history(editor.keys, "studio")
    chooser.value.set_files({"name": "history.txt", "mimeType": "text/plain", "buffer": history})
    expect(editor.page.locator(".grow-problem")).to_contain_text("key file")
    editor.answer("Cancel")
    assert editor.keys.names() == ["studio"]


def test_a_friends_message_is_asked_about_and_ones_own_is_not(editor):
    key = editor.own_key()
    editor.server.upload(COFFEE, "example.png")
    workflow = editor.template(MARK)
    (node,) = [node for node in workflow["nodes"] if node["type"] == "GROWKey"]
    node["widgets_values"] = ["default", "@friend"]
    editor.load(workflow, "a friend's")
    expect(editor.shown(".grow-message-state")).to_contain_text("Is this message yours?")
    editor.press_run()
    expect(editor.page.locator(".grow-dialog")).to_contain_text("@friend")
    editor.answer("No, clear it")
    expect(editor.page.get_by_text("Type your own name").first).to_be_visible()
    assert (editor.inputs("GROWKey")["message"], len(key.ledger.words())) == ("", 0)
    editor.dismiss()

    editor.type_message("@me")
    expect(editor.shown(".grow-message-state")).to_contain_text("short enough")
    editor.load(editor.saved(), "my own")
    expect(editor.shown(".grow-message-state")).to_contain_text("short enough")

    editor.load(workflow, "ours")
    editor.run("Yes, it is mine")
    expect(editor.shown(".grow-reading")).to_contain_text("@friend")
    editor.forget()  # as in another browser, where the ledger knows it
    editor.load(workflow, "ours again")
    expect(editor.shown(".grow-message-state")).to_contain_text("short enough")


@one_renderer
def test_a_friends_recipients_are_asked_about_and_then_their_message(editor):
    editor.own_key()
    workflow = editor.template("Watermark a folder of files")
    (node,) = [node for node in workflow["nodes"] if node["type"] == "GROWMarkFiles"]
    node["widgets_values"][2:4] = "@friend", "Their client\nAnother"
    editor.load(workflow, "a friend's clients")
    for text in ("Their client", "@friend"):
        editor.press_run()
        expect(editor.page.locator(".grow-dialog")).to_contain_text(text)
        editor.answer("No, clear it")
        expect(editor.page.get_by_text("Type your own name").first).to_be_visible()
        editor.dismiss()
    assert [editor.inputs("GROWMarkFiles")[name] for name in ("message", "recipients")] == ["", ""]


def test_the_panel_follows_the_message_and_names_a_key_that_one_lacks(editor):
    mine = editor.own_key("mine")
    editor.open_template(CHECK)
    for message, state in (("@ada", "short enough"), (LONG, "remember the words"), ("x" * 1001, "1,000")):
        editor.type_message(message)
        expect(editor.shown(".grow-message-state")).to_contain_text(state)
    editor.set("GROWKey", key_name="a-strangers")
    expect(editor.shown(".grow-key-state")).to_contain_text("You have no key “a-strangers”")
    assert editor.spill("GROWKey") < 0
    editor.shown(".grow-actions select").select_option("mine")
    expect(editor.shown(".grow-key-state")).to_contain_text(mine.fingerprint)
    assert editor.inputs("GROWKey")["key_name"] == "mine"


def test_keys_are_made_imported_renamed_and_made_the_default(editor, tmp_path):
    editor.own_key()
    editor.open_template(CHECK)
    editor.shown(".grow-panel").get_by_text("New key").click()
    name = editor.page.locator(".grow-dialog input")
    name.fill("My Studio")
    name.press("Enter")
    expect(editor.page.locator(".grow-problem")).to_contain_text("A key name has")
    expect(name).to_have_value("My Studio")
    name.fill("Studio")
    _, file = editor.download(editor.choice("Make and download"))
    editor.answer("I have saved it")
    assert file.startswith(editor.keys.key_file("studio"))
    expect(editor.shown(".grow-key-state")).to_contain_text(editor.keys.load("studio").fingerprint)

    key, archive = KeyStore(tmp_path).create("studio"), io.BytesIO()
    word = key.ledger.add(LONG)
    with ZipFile(archive, "w") as folder:
        for path in key.folder.iterdir():
            folder.write(path, f"studio/{path.name}")
    with editor.page.expect_file_chooser() as chooser:
        editor.shown(".grow-panel").get_by_role("button", name="Import").click()
    chooser.value.set_files({"name": "copy.zip", "mimeType": "application/zip", "buffer": archive.getvalue()})
    expect(editor.shown(".grow-key-state")).to_contain_text(f"studio-2 {key.fingerprint}")

    card = editor.sidebar("Keys").locator(".grow-key", has_text=key.fingerprint)
    card.get_by_text("Rename").click()
    name.fill("zoe")
    editor.answer("Rename")
    expect(card).to_contain_text("zoe")
    assert editor.inputs("GROWKey")["key_name"] == "zoe"
    card.get_by_text("Make default").click()
    expect(card.locator(".grow-tag")).to_have_text("default")
    assert editor.keys.load("default").ledger.find(word).text == LONG
    assert editor.keys.names() == ["old-default", "studio", "zoe"]


@one_renderer
def test_a_pasted_key_file_is_taken_out_of_the_workflow(editor):
    editor.keys.create("mine")
    text = editor.keys.key_file("mine").decode()
    secret = text.split()[3]
    editor.open_template(CHECK)
    editor.type_message(text)
    expect(editor.page.get_by_text("secret was pasted").first).to_be_visible()
    editor.set("GROWKey", key_name=secret)
    expect(editor.shown(".grow-key-state")).to_contain_text(re.compile("secret was pasted|A key name has"))
    assert editor.inputs("GROWKey") == {"key_name": "", "message": ""}
    assert secret not in str(editor.saved())
