"""Keys, as a user with only a browser has them."""

import io
import re
import shutil
from zipfile import ZipFile

from playwright.sync_api import expect

from grow_core import KeyStore
from grow_core.keys.backup import export_history
from grow_core.stress.edits import resize
from tests.web.editor import CHECK, COFFEE, MARK, encoded, one_renderer

LONG = "Painted by Zoë, for the spring show"


def dialog_button(editor, name):
    return editor.page.locator(".grow-dialog").get_by_role("button", name=name)


def test_a_new_user_marks_backs_up_loses_the_machine_and_restores(editor):
    editor.open_template(MARK)
    expect(editor.shown(".grow-key-state")).to_contain_text("No key yet")
    editor.drop("LoadImage", "coffee.jpg", encoded(COFFEE))
    editor.type_message(LONG)
    with editor.page.expect_download():
        result = editor.run("Make and download", "Later")
    expect(editor.shown(".grow-reading.grow-ok")).to_contain_text(LONG)
    (saved,) = editor.server.pictures(result, str(editor.on_node("SaveImage", "return node.id")))

    warning = editor.shown(".grow-panel .grow-backup")
    expect(warning).to_contain_text("Not backed up. If the key")
    files = [editor.download(warning.get_by_role("button"))]
    editor.answer("I have saved it")
    expect(warning).to_contain_text("1 long message")
    files.append(editor.download(warning.get_by_role("button")))
    expect(warning).to_have_count(0)
    secret = editor.keys.key_file("default").split()[3]
    assert [secret in data for _, data in files] == [True, False]
    assert secret.decode() not in editor.page.evaluate("JSON.stringify([localStorage, sessionStorage])")

    shutil.rmtree(editor.keys.root)
    sidebar = editor.sidebar("Keys")
    expect(sidebar).to_contain_text("Everyone on a shared server shares its keys")
    editor.drop_on_sidebar(dict(files))
    expect(sidebar.locator(".grow-key.grow-ok")).to_contain_text("default")
    editor.drop_on_sidebar({"posted.jpg": encoded(resize(saved, 0.8))})
    expect(sidebar.locator(".grow-message")).to_have_text(LONG)
    expect(sidebar.locator(".grow-work")).to_be_visible()
    sidebar.get_by_role("button", name="Clear").click()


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
    _, file = editor.download(dialog_button(editor, "Make and download"))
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
