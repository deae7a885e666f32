"""Checking with no graph, and the record of pictures."""

import json
import re
from dataclasses import replace

import pytest
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect

from tests.core.keys.entries import entry
from tests.web.editor import CHECK, COFFEE, MARK, encoded, marked, one_renderer

SMALL = encoded(COFFEE.resize((90, 60)))


@pytest.fixture(autouse=True)
def cleared(editor):
    yield
    if (clear := editor.sidebar("Check").get_by_role("button", name="Clear")).is_visible():
        clear.click()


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
    expect(sidebar.locator(".grow-summary")).to_have_text("Mark found in 2 of 3 files. 1 not checked.")
    expect(sidebar.locator(".grow-verdict + .grow-name")).to_have_text([list(files)[n] for n in (2, 3, 1, 0)])
    expect(sidebar.locator(".grow-match")).to_contain_text(["Keydefault", "Keystudio"])
    assert sidebar.locator("polygon").count() == 2
    recorded, unrecorded = sidebar.locator(".grow-reading").all()[:2]
    expect(recorded.locator(".grow-work img")).to_have_attribute("src", re.compile("^data:image/webp"))
    expect(unrecorded).to_contain_text("your mark, on a picture that you have no record of marking")
    expect(unrecorded).not_to_contain_text("Mark found")
    _, page = editor.download(recorded.get_by_role("button", name="Save evidence"))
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
    expect(sidebar.locator(".grow-verdict + .grow-name")).to_have_text(["0.jpg", "next.jpg"])


@one_renderer
def test_with_no_key_nothing_is_called_not_found(editor):
    sidebar = editor.sidebar("Check")
    editor.drop_on_sidebar({"a.jpg": SMALL})
    expect(sidebar).to_contain_text("no key here to check with")
    assert (sidebar.locator(".grow-reading").count(), editor.keys.names()) == (0, [])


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


@one_renderer
def test_recorded_pictures_are_listed_and_deleted(editor):
    key = editor.own_key()
    first = entry(0, word=key.ledger.add("@ada"), thumbnail=encoded(COFFEE.resize((30, 20)), "WEBP"))
    key.record.merge(replace(first, id=f"{n:016x}", name=f"<i>{n}</i>.png") for n in range(42))
    sidebar = editor.sidebar("Pictures")
    expect(sidebar.locator(".grow-record")).to_have_count(40)
    sidebar.get_by_role("button", name="Older").click()
    expect(sidebar.locator(".grow-record")).to_contain_text(["<i>1</i>.png@ada", "<i>0</i>.png@ada"])
    sidebar.get_by_role("checkbox").first.check()
    sidebar.get_by_role("button", name="Delete selected").click()
    editor.answer("Delete")
    expect(sidebar).to_contain_text("41 to 41 of 41 pictures")
    assert key.record.get(f"{1:016x}") is None
