"""The sidebar's record of pictures, and what cards say of the record."""

import re
from dataclasses import replace

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from grow_core import Origin, make_mark, mark_picture, record_picture, verify_page
from grow_core.signal.pixels import to_image, to_pixels
from tests.core.evidence.authority import Authority
from tests.core.keys.entries import entry
from tests.web.editor import COFFEE, encoded, marked, one_renderer

pytestmark = one_renderer
THUMBNAIL = encoded(COFFEE.resize((30, 20)), "WEBP")


@pytest.fixture
def sidebar(editor):
    return editor.page.locator(".grow-sidebar")


def checked(editor, picture):
    card = editor.sidebar("Check").locator(".grow-reading")
    editor.drop_on_sidebar({"copy.jpg": encoded(picture)})
    return card


def test_pictures_are_paged_searched_and_deleted(editor, sidebar):
    key = editor.own_key()
    ada, acme = key.ledger.add("@ada"), key.ledger.add("Acme", recipient=True)
    key.record.merge(entry(n, word=ada, thumbnail=THUMBNAIL, name=f"<i>{n}</i>.png") for n in range(41))
    key.record.add(entry(99, word=acme, thumbnail=THUMBNAIL, title="a red fox", time="2026-06-15T12:00:00Z"))
    rows, search = editor.sidebar("Pictures").locator(".grow-record"), sidebar.get_by_label("Search")
    expect(rows).to_have_count(40)
    sidebar.get_by_role("button", name="Older").click()
    expect(rows).to_contain_text(["<i>0</i>.png@ada", "a red foxfor Acme"])
    sidebar.get_by_role("checkbox").first.check()
    sidebar.get_by_role("button", name="Delete selected").click()
    editor.answer("Delete")
    expect(sidebar).to_contain_text("41 to 41 of 41 pictures")
    assert key.record.get(f"{0:016x}") is None
    for text, count in (("acme", 1), ("@ADA", 40), (">17<", 1), ("nothing", 0), ("", 40)):
        search.fill(text)
        expect(rows).to_have_count(count)
    sidebar.get_by_label("To", exact=True).fill("2026-06-16")
    expect(rows).to_contain_text(["a red fox"])
    expect(rows).to_have_count(1)
    sidebar.get_by_label("To", exact=True).fill("")


def test_forgetting_says_what_is_lost_first(editor, sidebar):
    key = editor.own_key()
    word = key.ledger.add("Acme Publishing Ltd", recipient=True)
    key.record.merge(entry(n, word=word, thumbnail=THUMBNAIL) for n in range(2))
    editor.sidebar("Pictures").get_by_role("checkbox").first.check()
    for answer, left in (("Cancel", 2), ("Forget", 0)):
        sidebar.get_by_text("Forget a name").click()
        editor.answer("Continue")
        expect(editor.page.locator(".grow-dialog")).to_contain_text(re.compile("2 pictures.*a code in place"))
        editor.answer(answer)
        expect(sidebar.locator(".grow-record")).to_have_count(left)
        assert (key.ledger.find(word) is None) == (not left)


def test_an_old_picture_is_recorded_stamped_and_pointed_to_with_no_word_of_a_mark(editor, sidebar, tmp_path):
    key, form = editor.own_key(), editor.page.locator(".grow-dialog")
    expect(editor.sidebar("Pictures").get_by_label("Key")).to_have_value("default")
    (original := tmp_path / "old.png").write_bytes(encoded(COFFEE, "PNG"))
    editor.drop_on_sidebar(
        {"old.png": original.read_bytes(), "again.png": original.read_bytes(), "a.pdf": b"%PDF"}
    )
    for words in (
        "Added 1 picture, with no mark. Already on the record: 1.",
        "PDF",
        "1 picture has no time stamp",
    ):
        expect(sidebar).to_contain_text(words)
    expect(sidebar.locator(".grow-record")).to_contain_text(["old.pngnot marked; added"])

    with Authority(tmp_path) as authority:
        sidebar.get_by_role("button", name="Time-stamp").click()
        form.get_by_label("authority").fill(authority.url)
        expect(form.get_by_label("authority")).to_have_value(authority.url)
        authority.answer = lambda _: 503
        editor.answer("Get a time stamp")
        expect(form).to_contain_text("refused, with status 503")
        assert key.record.count_unstamped() == 1
        authority.answer = authority.sign
        editor.answer("Get a time stamp")
        expect(sidebar.locator(".grow-record")).to_contain_text("time-stamped")
    expect(sidebar).not_to_contain_text("no time stamp")

    card = checked(editor, ImageOps.mirror(COFFEE).resize((450, 300)))
    expect(card).to_contain_text(re.compile("No mark read.*It looks like your pictureold.pngnot marked"))
    expect(sidebar.locator(".grow-summary")).to_contain_text("is in 0 of 1 file. Alike, but no mark read: 1.")
    _, page = editor.evidence(
        card, **{"Your name": "Zoë & Co", "Link to the copy": "https://example.org/?a=1"}
    )
    (tmp_path / "page.html").write_bytes(page)
    assert "Zoë &amp; Co" in page.decode() and b"No mark was read" in page
    assert verify_page(tmp_path / "page.html", original, [authority.root])[0].signer == "Test Authority"


def test_siblings_that_cannot_be_told_apart_are_all_listed(editor):
    key = editor.own_key()
    picture = marked(key, "42")
    (first,) = key.record.entries()
    key.record.add(replace(first, id="f" * 16, name="second.png", pixels_sha256="f" * 64, base_sha256=None))
    card = checked(editor, picture)
    expect(card.locator(".grow-verdict")).to_have_text("Your mark, on one of a series")
    expect(card.locator(".grow-work")).to_contain_text(["It may be your picture"] * 2)
    assert b"one of 2 pictures" in editor.evidence(card)[1]


def test_a_collage_leads_with_the_proven_picture(editor):
    key, collage = editor.own_key(), Image.new("RGB", (1240, 400), "white")
    stranger = mark_picture(to_pixels(ImageOps.flip(ImageOps.invert(COFFEE))), make_mark(key, "42"), 2).pixels
    collage.paste(to_image(stranger))
    collage.paste(marked(key, "42"), (640, 0))
    card = checked(editor, collage)
    expect(card.locator(".grow-verdict")).to_have_text("Part of this is yours")
    expect(card.locator(".grow-match")).to_contain_text(["It shows your picture", "not matched"])


def test_a_damaged_record_is_called_that_and_repaired(editor, sidebar):
    key = editor.own_key()
    picture = marked(key, "42")
    (key.folder / "record.sqlite").write_bytes((key.folder / "record.sqlite").read_bytes()[:5000])
    card = checked(editor, picture)
    expect(card.locator(".grow-verdict")).to_have_text("Your mark, record damaged")
    expect(card).not_to_contain_text("no record")
    assert b"record could not be read" in editor.evidence(card)[1]
    sidebar.get_by_role("button", name="Repair").click()
    editor.answer("Close")
    expect(sidebar.get_by_role("button", name="Repair")).to_have_count(0)


def test_an_author_and_a_recipient_are_no_conflict_and_the_page_names_one_by_choice(editor):
    key = editor.own_key()
    author = make_mark(key, "@ada")
    grown = mark_picture(to_pixels(COFFEE), author, 1.5).pixels
    key.record.add(replace(record_picture(grown, author, Origin(name="cup.png")), grown=True))
    recipient = make_mark(key, "Acme", recipient=True)
    copy = mark_picture(grown, recipient).pixels
    record_picture(copy, recipient, Origin(name="cup-Acme.png"))
    card = checked(editor, to_image(copy))
    expect(card.locator(".grow-verdict")).to_have_text("Mark found")
    assert sorted(card.locator(".grow-match .grow-tag").all_inner_texts()) == ["author", "recipient"]
    page = editor.evidence(card)[1]
    assert b"@ada" in page and b"Acme" not in page
    card.get_by_text("Save evidence").click()
    editor.page.get_by_label("Show “Acme” on the page").check()
    assert b"Acme" in editor.download(editor.choice("Save page"))[1]
