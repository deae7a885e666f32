"""A card speaks of the picture that the open workflow holds, or is not there."""

import hashlib
import itertools
import json

import pytest
from playwright.sync_api import expect

from grow_core import Key
from tests.web.editor import CHECK, COFFEE, MARK, busy, encoded, marked, one_renderer

UNMARKED = encoded(COFFEE)
TABS = itertools.count()
INSERT = """
    const between = LiteGraph.createNode(value);
    between.pos = [520, 20];
    app.rootGraph.add(between);
    node.getInputNode(0).connect(0, between, 0);
    between.connect(0, node, 0);"""


def open_check(editor, picture):
    """Returns the new tab's name."""
    tab = f"tab-{next(TABS):04}"
    editor.open_template(CHECK, tab)
    editor.drop("LoadImage", f"{tab}.jpg", picture)
    return tab


def no_verdict(editor):
    expect(editor.shown(".grow-panel .grow-waiting")).to_be_visible()


def test_a_card_shows_what_it_read_as_text_and_is_not_saved(editor):
    message = "<img src=x onerror=alert(1)><b>Zoë</b>"
    picture = encoded(marked(editor.own_key(), message))
    tab = open_check(editor, picture)
    result = editor.run()
    card = editor.shown(".grow-reading")
    expect(card.locator(".grow-message")).to_have_text(message)
    expect(card.locator(".grow-name").first).to_have_text(f"{tab}.jpg")
    assert card.locator("img").first.evaluate(
        "(image) => image.naturalWidth / image.naturalHeight"
    ) == pytest.approx(1.5, 0.01)
    assert (card.locator("polygon").count(), card.locator("b").count()) == (1, 0)
    assert "Zo" not in json.dumps([editor.saved(), editor.prompt()])
    assert message in result.output(str(editor.on_node("GROWExtract", "return node.id")))["text"][0]
    assert editor.spill("GROWExtract") < 0
    expect(card.locator(".grow-work")).to_contain_text("coffee.png")
    name, page = editor.evidence(card)
    assert name == f"{tab}-evidence.html"
    assert hashlib.sha256(picture).hexdigest() in page.decode()


def test_a_result_that_comes_late_waits_for_its_own_picture_and_tab(editor):
    picture = encoded(marked(editor.own_key(), "42"))
    first = open_check(editor, picture)
    with busy(editor.server):
        early = editor.queue()
        editor.drop("LoadImage", "unmarked.jpg", UNMARKED)
        cancelled = editor.queue()
        editor.server.post("/queue", json={"delete": [cancelled]})
        open_check(editor, UNMARKED)
        wait = editor.page.expect_response("**/grow/run/describe")
    with wait:
        editor.server.wait(early)
    editor.settle()
    no_verdict(editor)
    editor.switch_to(first)
    editor.settle()
    no_verdict(editor)
    editor.drop("LoadImage", f"{first}.jpg", picture)
    expect(editor.shown(".grow-message")).to_have_text("42")


@pytest.mark.parametrize("between", ["Reroute", "ImageInvert"])
def test_a_new_picture_takes_the_verdict_away_through_any_node(editor, between):
    open_check(editor, encoded(marked(editor.own_key(), "42")))
    editor.on_node("GROWExtract", INSERT, between)
    editor.run()
    expect(editor.shown(".grow-message")).to_have_text("42")
    editor.drop("LoadImage", "unmarked.jpg", UNMARKED)
    no_verdict(editor)


@one_renderer
def test_a_warning_whose_card_cannot_show_is_a_toast(editor):
    editor.own_key()
    editor.open_with_stock_saver()
    editor.drop("LoadImage", "coffee.jpg", UNMARKED)
    editor.set("GROWMarkImage", strength=0)
    editor.on_node("GROWExtract", "node.mode = 4")  # bypassed
    with busy(editor.server):
        editor.queue()
        editor.set("GROWMarkImage", strength=1)
    expect(editor.page.get_by_text("Strength is 0").first).to_be_visible()
    assert editor.shown(".grow-status").filter(has_text="Strength is 0").count() == 0


@one_renderer
def test_a_file_that_changed_on_disk_loses_its_verdict_when_a_run_fails(editor):
    tab = open_check(editor, encoded(marked(editor.own_key(), "42")))
    editor.run()
    expect(editor.shown(".grow-message")).to_have_text("42")
    editor.server.upload(b"no picture", f"{tab}.jpg")
    assert editor.run().error
    no_verdict(editor)


def test_marked_goes_when_the_node_is_bypassed_or_passed_by(editor):
    editor.own_key()
    editor.open_with_stock_saver()
    editor.drop("LoadImage", "coffee.jpg", UNMARKED)
    editor.run()
    status = editor.shown(".grow-status.grow-ok")
    expect(status).to_contain_text("Marked")
    editor.on_node("GROWMarkImage", "app.canvas.selectNode(node); app.canvas.canvas.focus()")
    for count in (0, 1):
        editor.page.keyboard.press("Control+b")
        expect(status).to_have_count(count)
    editor.on_node("SaveImage", "app.rootGraph.findNodesByType('LoadImage')[0].connect(0, node, 0)")
    editor.page.keyboard.press("Shift")  # the end of a user's drag would do
    expect(status).to_have_count(0)
    editor.set("GROWMarkImage", strength=1.2)  # so that it runs again, for GROW Extract alone
    editor.run()
    expect(editor.shown(".grow-status").filter(has_text="Save Image")).to_contain_text("no GROW node marked")


def test_a_card_inside_a_subgraph_follows_the_picture_outside(editor):
    open_check(editor, encoded(marked(editor.own_key(), "42")))
    editor.on_node("GROWExtract", "window.packed = app.rootGraph.convertToSubgraph(new Set([node])).subgraph")
    editor.run()
    editor.page.evaluate("() => app.canvas.setGraph(packed)")
    expect(editor.page.locator(".grow-message")).to_have_text("42")
    editor.set("LoadImage", image=editor.server.upload(UNMARKED, "unmarked.jpg"))
    expect(editor.page.locator(".grow-message")).to_have_count(0)
    editor.page.evaluate("() => app.canvas.setGraph(app.rootGraph)")


def test_a_batch_gets_a_card_for_each_picture_and_the_wheel_scrolls_them(editor):
    key, no_ledger = editor.own_key(), Key("default", b"default".ljust(32))
    frames = [marked(key, ""), marked(no_ledger, "a text that is in another machine's ledger"), COFFEE]
    editor.open_template(CHECK)
    editor.drop("LoadImage", "batch.png", encoded(frames[0], "PNG", save_all=True, append_images=frames[1:]))
    editor.run()
    verdicts = editor.shown(".grow-verdict")
    expect(verdicts).to_have_text(
        ["Mark found", "Marked, message unreadable", "No mark read, but it looks like yours"]
    )
    assert editor.spill("GROWExtract") < 0
    zoom = editor.page.evaluate("app.canvas.ds.scale")
    verdicts.first.hover()
    editor.page.mouse.wheel(0, 200)
    editor.page.wait_for_function(
        "[...document.querySelectorAll('.grow-panel')].some((each) => each.scrollTop)"
    )
    assert editor.page.evaluate("app.canvas.ds.scale") == zoom


def test_a_refusal_is_on_its_node_and_in_a_toast_until_it_is_put_right(editor):
    editor.own_key()
    editor.open_template(MARK)
    editor.drop("LoadImage", "tiny.jpg", encoded(COFFEE.resize((100, 100))))
    reason = editor.run().message.strip().replace(f"{editor.server.base}/", "")
    assert "too small" in reason and " output/GROW_rescued/" in reason
    refusal = editor.shown(".grow-panel .grow-error")
    expect(refusal).to_have_text(reason)
    expect(editor.page.get_by_text(reason).locator("visible=true")).not_to_have_count(1)
    editor.dismiss()
    editor.drop("LoadImage", "coffee.jpg", UNMARKED)
    expect(refusal).to_have_count(0)


@one_renderer
def test_saving_past_a_bypassed_node_is_not_silent(editor):
    editor.own_key()
    editor.open_with_stock_saver()
    editor.drop("LoadImage", "coffee.jpg", UNMARKED)
    for node in ("GROWMarkImage", "GROWExtract"):
        editor.on_node(node, "node.mode = 4")
    editor.run()
    expect(editor.page.get_by_text("saves without a mark").first).to_be_visible()
