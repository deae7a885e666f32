"""Checking with no graph, and the record of pictures."""

import json
import re
import shutil
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect

from tests.web.editor import CHECK, MARK, encoded, marked, one_renderer

SMALL = encoded(Image.radial_gradient("L").resize((90, 60)))


@one_renderer
def test_many_files_are_read_with_every_key_and_hits_come_first(editor):
    files = {
        "small.jpg": SMALL,
        "broken.png": b"no picture",
        "<b>first</b>.jpg": encoded(marked(editor.own_key(), "42")),
        "second.tif": encoded(marked(editor.own_key("studio"), "@ada", False), "TIFF", compression="jpeg"),
    }
    sidebar = editor.sidebar("Check")
    expect(sidebar).to_contain_text("each up to 100 MB and 150 megapixels")
    editor.drop_on_sidebar(files)
    expect(sidebar.locator(".grow-summary")).to_have_text(
        "Your marked work is in 1 of 3 files. Your mark, but no recorded picture: 1. 1 not checked."
    )
    expect(sidebar.locator(".grow-verdict + .grow-name")).to_have_text([list(files)[n] for n in (2, 3, 1, 0)])
    expect(sidebar.locator(".grow-match")).to_contain_text(["Keydefault", "Keystudio"])
    assert sidebar.locator("polygon").count() == 2
    recorded, unrecorded = sidebar.locator(".grow-reading").all()[:2]
    expect(recorded.locator(".grow-work img")).to_have_attribute("src", re.compile("^data:image/webp"))
    expect(unrecorded).to_contain_text("your mark, on a picture that you have no record of marking")
    expect(unrecorded).not_to_contain_text("Mark found")
    _, page = editor.evidence(recorded)
    assert b"coffee.png" in page and b"<b>first" not in page
    editor.drop_on_sidebar({"image.png": SMALL}, paste=True)
    expect(sidebar.locator(".grow-absent")).to_have_count(2)


@one_renderer
def test_a_long_check_shows_progress_and_can_be_cancelled(editor):
    editor.own_key()
    sidebar, held = editor.sidebar("Check"), "**/grow/check?name=1.jpg"
    with editor.page.route(held, lambda _: None):  # never answered, however fast the server is
        editor.drop_on_sidebar({f"{number}.jpg": SMALL for number in range(40)})
        expect(sidebar.locator(".grow-summary")).to_contain_text("Checking 2 of 40.")
        sidebar.get_by_role("button", name="Cancel").click()
        expect(sidebar.locator(".grow-summary")).to_contain_text("39 not checked")
    editor.drop_on_sidebar({"next.jpg": SMALL})
    expect(sidebar.locator(".grow-verdict + .grow-name")).to_have_text(["next.jpg", "0.jpg"])


@one_renderer
def test_with_no_key_nothing_is_called_not_found(editor):
    sidebar = editor.sidebar("Check")
    editor.drop_on_sidebar({"a.jpg": SMALL})
    expect(sidebar).to_contain_text("no key here to check with")
    assert (sidebar.locator(".grow-reading").count(), editor.keys.names()) == (0, [])
    editor.own_key()
    expect(editor.sidebar("Check")).not_to_contain_text("no key here")


@one_renderer
def test_a_verdict_follows_the_record_and_a_file_is_listed_once(editor):
    files = {"cup.jpg": encoded(marked(editor.own_key(), "42"))}
    verdicts = editor.sidebar("Check").locator(".grow-verdict")
    editor.drop_on_sidebar(files)
    expect(verdicts).to_have_text(["Mark found"])
    editor.drop_on_sidebar({"small.jpg": SMALL})
    expect(verdicts).to_have_text(["Not found", "Mark found"])
    sidebar = editor.sidebar("Pictures")
    sidebar.get_by_role("checkbox").check()
    sidebar.get_by_text("Delete selected").click()
    editor.answer("Delete")
    editor.sidebar("Check")
    expect(verdicts).to_have_text(["Not found", "Your mark, no record"])
    editor.drop_on_sidebar(files)
    expect(verdicts).to_have_text(["Your mark, no record", "Not found"])


@one_renderer
def test_the_pictures_in_a_zip_or_a_folder_are_checked(editor, tmp_path):
    editor.own_key()
    (tmp_path / "found" / "deep").mkdir(parents=True)
    for name in ("a.jpg", "deep/Zoë 100%.jpg", ".DS_Store"):
        (tmp_path / "found" / name).write_bytes(SMALL)
    sidebar = editor.sidebar("Check")
    names = sidebar.locator(".grow-absent .grow-name")
    archive = Path(shutil.make_archive(str(tmp_path / "posts"), "zip", tmp_path / "found"))
    editor.drop_on_sidebar({"posts.zip": archive.read_bytes()})
    expect(names).to_have_count(2)
    assert sorted(names.all_inner_texts()) == ["posts.zip/a.jpg", "posts.zip/deep/Zoë 100%.jpg"]
    place, browser = sidebar.bounding_box(), editor.page.context.new_cdp_session(editor.page)
    drag = {"x": place["x"] + 50, "y": place["y"] + 100}
    drag["data"] = {"items": [], "files": [str(tmp_path / "found")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, **drag})
    expect(names).to_have_count(4)
    assert "found/deep/Zoë 100%.jpg" in names.all_inner_texts()
    editor.drop_on_sidebar({"cut.zip": archive.read_bytes()[:99]})
    expect(editor.page.get_by_text("cut.zip is damaged").first).to_be_visible()


@one_renderer
def test_a_stopped_server_is_called_that(editor):
    editor.own_key()
    sidebar = editor.sidebar("Check")
    with editor.page.route("**/grow/check?*", lambda route: route.abort("connectionrefused")):
        editor.drop_on_sidebar({"a.jpg": SMALL})
        expect(sidebar.locator(".grow-reading")).to_contain_text("ComfyUI has stopped")


def test_what_is_dropped_on_a_checking_workflow_is_checked(editor):
    info = PngInfo()
    info.add_text("workflow", json.dumps(editor.template(MARK)))
    png = encoded(marked(editor.own_key(), "42"), "PNG", pnginfo=info)
    editor.open_template(CHECK)
    editor.drop_files("LoadImage", {f"{number}.jpg": SMALL for number in range(3)})
    expect(editor.shown(".grow-sidebar .grow-absent")).to_have_count(3)
    editor.drop_files("GROWKey", {"ComfyUI_00001_.png": png}, offset=(100, -80))
    expect(editor.shown(".grow-sidebar .grow-message")).to_have_text("42")
    assert "GROWMarkImage" not in str(editor.prompt())
