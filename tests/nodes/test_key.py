"""GROW Key, and who may make a key or write its ledger."""

import shutil
from base64 import b64encode

import pytest
import torch

from harness.pictures import as_image, rocket
from tests.core.keys.entries import entry
from tests.nodes.studio import Studio, read, said

LONG = "© 2027 Åda Painter, 画家. <b>All rights reserved.</b>"


def test_reading_makes_no_key(host, no_keys, refused):
    with refused("mark a picture first"):
        host.call("GROWExtract", image=as_image(rocket()), key=host.call("GROWKey", message="mine"))
    assert not no_keys.root.exists()


def test_reading_and_patching_write_no_ledger(host, keys, studio):
    studio.patched()
    assert read(host, studio.image, studio.key) == [None]
    assert len(keys.load("default").ledger.words()) == 0


def test_the_first_mark_makes_the_default_key_and_says_so_once(host, no_keys):
    studio = Studio(host)
    studio.guided()
    assert f"copy of the folder {no_keys.root / 'default'}" in said(studio.status, "warning")
    studio.guided()
    assert "Made your key" not in said(studio.status, "warning")


def test_the_patch_tells_of_a_new_key_too(host, no_keys, events):
    studio = Studio(host)
    studio.stock(model=studio.patched())
    assert "Back it up" in said(events, "warning")


def test_a_new_key_is_told_of_even_if_the_node_then_fails(host, no_keys, events, refused):
    with refused("not marked"):
        host.call("GROWMarkImage", image=torch.ones(1, 384, 384, 3), key=host.call("GROWKey"))
    assert "Back it up" in said(events, "warning")


def test_a_picture_too_small_to_mark_makes_no_key(host, no_keys, refused):
    with refused("too small"):
        host.call("GROWMarkImage", image=as_image(rocket(128, 128)), key=host.call("GROWKey"))
    assert no_keys.names() == []


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"key_name": "ada"}, r"shared workflow.*pick one of your own \(default, other\)"),
        ({"key_name": "../default"}, "A key name has"),
        ({"message": "x" * 1001}, "limit is 1,000"),
    ],
)
def test_bad_widgets_are_refused(host, keys, refused, inputs, reason):
    with refused(reason):
        host.call("GROWKey", **inputs)


def test_a_damaged_default_key_is_an_error_and_is_not_replaced(host, keys, refused):
    (file,) = (keys.root / "default").iterdir()
    file.write_text("torn")
    with refused("Import its backup"):
        host.call("GROWKey")
    assert file.read_text() == "torn"


@pytest.mark.parametrize(
    ("typed", "with_ledger", "without"), [("", "", ""), (" 0042\n", "0042", "0042"), (LONG, LONG, None)]
)
def test_messages_with_and_without_the_ledger(host, keys, typed, with_ledger, without):
    key = host.call("GROWKey", key_name=" Default ", message=typed)
    marked = host.call("GROWMarkImage", image=as_image(rocket(512, 512)), key=key)
    assert read(host, marked, key) == [with_ledger]
    (keys.root / "default" / "ledger.txt").unlink()
    assert read(host, marked, key) == [without]
    assert host.call("GROWExtract", image=marked, key=key, require=True)[0] == [True]


def test_every_input_has_a_tooltip(host):
    schemas = [
        node.define_schema() for id, node in host.nodes.NODE_CLASS_MAPPINGS.items() if id[:4] == "GROW"
    ]
    assert len(schemas) >= 5
    assert [
        (schema.node_id, each.id) for schema in schemas for each in schema.inputs if not each.tooltip
    ] == []


@pytest.fixture
def route(host, keys):
    routes, fields = host.module("nodes.routes.keys"), host.module("nodes.routes.serving").Fields
    return lambda route, **sent: getattr(routes, route)(fields({"name": "default", **sent}))


def at_risk(route):
    key = route("describe_key")["key"]
    return not key["saved"], key["unsaved_messages"], key["unsaved_pictures"], key["unsaved_credit"]


def test_a_download_is_a_backup_once_confirmed_and_only_of_what_it_held(host, keys, route, refused, tmp_path):
    key = host.call("GROWKey", message=LONG)
    marked = host.call("GROWMarkImage", image=as_image(rocket(384, 384)), key=key)
    route("set_credit", creator="Åda")
    with refused("Download the backup again"):
        route("saved", part="history")
    file = keys.key_file("default") + route("history", routine=True)
    assert at_risk(route) == (True, 1, 1, True)
    host.call("GROWMarkImage", image=as_image(rocket(384, 400)), key=host.call("GROWKey", message="@ada"))
    route("saved", part="both")
    assert at_risk(route) == (False, 0, 1, False)

    shutil.rmtree(keys.root)
    (news,) = route("import_keys", files=[{"name": "key.txt", "data": b64encode(file).decode()}])["keys"]
    assert (news["default"], news["messages"], news["pictures"]) == (True, 1, 1)
    assert read(host, marked, key) == [LONG]
    assert route("describe_key")["key"]["credit"]["creator"] == "Åda"


def test_the_editor_is_told_of_a_damaged_record_and_can_repair_it(keys, route):
    (keys.root / "default" / "record.sqlite").touch()
    key = route("describe_key")["key"]
    assert key["pictures"] is None and "is damaged" in key["damage"][0]
    assert "Saved 0 pictures" in route("repair_key")["notes"][0]
    assert route("describe_key")["key"]["damage"] == []


def test_back_up_always_clears_the_warning(host, keys, route, monkeypatch):
    monkeypatch.setattr(host.module("grow_core.keys.backup"), "ROUTINE_BYTES", 1700)  # three entries
    sizes = []
    for number in range(6):
        keys.load("default").record.add(entry(number))
        sizes.append(route("history", routine=True).count(b"\npicture "))
        route("saved", part="both")
        assert not any(at_risk(route))
    assert sizes == [1, 2, 3, 3, 3, 3]
    keys.load("default").record.add(entry(6))
    assert route("history", routine=True).count(b"\npicture ") == 7
