import re

from playwright.sync_api import expect


def test_a_pasted_key_file_is_taken_out_of_the_workflow(editor):
    editor.keys.create("mine")
    text = editor.keys.key_file("mine").decode()
    secret = text.split()[3]
    editor.open_template("Check a picture")
    editor.type_message(text)
    expect(editor.page.get_by_text("secret was pasted").first).to_be_visible()
    editor.set("GROWKey", key_name=secret)
    expect(editor.shown(".grow-key-state")).to_contain_text(re.compile("secret was pasted|A key name has"))
    assert editor.inputs("GROWKey") == {"key_name": "", "message": ""}
    assert secret not in str(editor.saved())
