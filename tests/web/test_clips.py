"""Clips in the editor: the templates, the sidebar, the record and the evidence page."""

from playwright.sync_api import expect

from tests.core.clips.footage import decoded, other, pan, write
from tests.web.editor import one_renderer


@one_renderer
def test_a_clip_is_marked_listed_and_found_in_an_edit(editor, tmp_path):
    editor.own_key()
    editor.open_template("Watermark a video")
    editor.drop("LoadVideo", "launch.mp4", write(tmp_path / "a.mp4", pan()).read_bytes())
    editor.type_message("@ada")
    result = editor.run()
    expect(editor.shown(".grow-status").filter(has_text="Marked")).to_be_visible()
    (file,) = editor.server.files(result, str(editor.on_node("SaveVideo", "return node.id")))
    (tmp_path / "b.mp4").write_bytes(file)
    frames = [*other(), *(each.to_ndarray(format="rgb24") for each in decoded(tmp_path / "b.mp4"))]
    edit = write(tmp_path / "edit.mp4", frames).read_bytes()

    editor.open_template("Check a video for your watermark")
    editor.set("LoadVideo", file=editor.server.upload(edit, "edit.mp4"))
    editor.run()
    card = editor.shown(".grow-panel .grow-reading")
    for words in ("Mark found", "edit.mp4", "@ada", "Only during0:02.0 to 0:04.0", "It shows your clip"):
        expect(card).to_contain_text(words)
    _, page = editor.evidence(card)
    for words in (
        b"shows a clip that they recorded",
        b"0:02.0 to 0:04.0",
        b"The recorded clip at <bdi>0:00.0",
    ):
        assert words in page

    sidebar = editor.sidebar("Check")
    editor.drop_on_sidebar({"edit.mp4": edit, "cut.mp4": edit[:9000]})
    expect(sidebar.locator(".grow-reading")).to_contain_text(["0:02.0 to 0:04.0", "cut short or damaged"])
    expect(editor.sidebar("Pictures").locator(".grow-record")).to_contain_text(["a clip of 0:02.0"])
