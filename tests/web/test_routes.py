import hashlib
import re
import shutil
import subprocess
from base64 import b64encode

import numpy as np
import pytest
import requests
from PIL import Image

from grow_core import KeyStore
from harness.graph import Graph
from tests.core.keys.entries import export_key
from tests.web.editor import COFFEE, busy, encoded, marked

CANCELLED = "GROW: a request was cancelled"
ROUTES = [
    *(
        f"key/{verb}"
        for verb in ("list", "describe", "new", "import", "history", "saved", "rename", "default")
    ),
    *(f"key/{verb}" for verb in ("credit", "repair", "forget")),
    *(f"record/{verb}" for verb in ("list", "thumbnail", "delete", "stamp")),
    *("message/describe", "run/describe"),
]


@pytest.fixture
def server(own_server):
    return own_server


@pytest.fixture(autouse=True)
def store(server):
    """Empty, since a check tries every key that earlier tests left."""
    store = KeyStore(server.base / "user" / "__grow")
    shutil.rmtree(store.root, ignore_errors=True)
    return store


@pytest.fixture
def ask(server):
    def post(route, text="", **fields):
        """With this text in each field that the route takes."""
        files = [{"name": "key.txt", "data": b64encode(text.encode(errors="replace")).decode()}]
        names = {"message/describe": ["message"], "key/rename": ["name", "new_name"]}.get(
            route, ["name", "id"]
        )
        sent = {"files": files} if route == "key/import" else dict.fromkeys(names, text)
        return server.post(f"/api/grow/{route}", json=sent | fields)

    return post


@pytest.fixture
def check(server):
    headers = {"Content-Type": "application/octet-stream"}
    return lambda data, route="check", **options: server.http.post(
        f"{server.url}/grow/{route}", data, params={"name": "a copy.jpg"}, headers=headers, **options
    )


@pytest.fixture
def elsewhere(tmp_path):
    """The keys of another machine."""
    return KeyStore(tmp_path)


def test_a_new_key_is_described_by_its_public_facts(ask, store):
    assert ask("key/new", " Route-Made ").json()["name"] == "route-made"
    key = store.load("route-made")
    facts = ask("key/describe", "ROUTE-made").json()["key"]
    assert (facts["fingerprint"], facts["folder"], facts["saved"]) == (
        key.fingerprint,
        str(key.folder),
        False,
    )


def test_the_command_that_the_panel_gives_backs_a_key_up_as_typed(ask, store, tmp_path):
    store.create("route-typed").ledger.add("a long message")
    command = ask("key/describe", "route-typed").json()["key"]["command"]
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [export_key(store, "route-typed")]
    facts = ask("key/describe", "route-typed").json()["key"]
    assert (facts["saved"], facts["unsaved_messages"]) == (True, 0)


def test_no_key_moves_under_a_run(ask, server, store):
    store.create("route-busy")
    with busy(server):
        assert "queue is empty" in ask("key/rename", "route-busy", new_name="route-moved").json()["error"]
        assert "queue is empty" in ask("key/default", "route-busy").json()["error"]
    assert ask("key/rename", "route-busy", new_name="route-moved").ok


def test_a_picture_is_checked_while_the_queue_is_busy_and_is_not_kept(check, server, store):
    file = encoded(marked(store.add("route-check", bytes(32)), "@ada"))
    with busy(server):
        before = set(server.base.rglob("*"))
        reply = check(file).json()
        assert set(server.base.rglob("*")) == before
    assert [(match["key"], match["message"]) for match in reply["reading"]["matches"]] == [
        ("route-check", "@ada")
    ]
    assert reply["picture"]["size"] == list(COFFEE.size)


def test_a_check_stops_when_its_client_leaves(check, server, store):
    for number in range(20):  # so that no machine is done before the client has gone
        store.create(f"key-{number}")
    noise = np.random.default_rng(0).integers(64, 192, (2000, 2000), np.uint8)
    since = len(server.log)
    with pytest.raises(requests.Timeout):
        check(encoded(Image.fromarray(noise)), timeout=(60, 0.1))
    server.wait_for_log(CANCELLED, since)


def test_an_upload_that_is_cancelled_half_way_is_no_error(check, server):
    def half():
        yield bytes(1 << 20)
        server.get("/queue")  # by its answer, the server has started on the upload
        raise KeyboardInterrupt

    since = len(server.log)
    with pytest.raises(KeyboardInterrupt):
        check(half())
    server.wait_for_log(CANCELLED, since)
    assert "Traceback" not in server.log[since:]


def test_a_file_that_cannot_be_checked_gets_its_reason(check, store):
    store.load_for_marking("default")
    for data, reason in ((b"", "empty"), (b"%PDF", "PDF"), (encoded(COFFEE)[:999], "cut short")):
        assert re.search(f"a copy.jpg .*{reason}", check(data).json()["error"])
    assert "No mark was found" in check(encoded(COFFEE.resize((90, 60))), "evidence").json()["error"]
    assert "100 MB" in check(bytes(101 << 20)).json()["error"]


def test_describing_makes_no_key(ask, store):
    assert ask("key/describe", "a-strangers").json()["state"] == "missing"
    assert ask("key/describe", "default").json()["state"] == "unmade"
    assert store.names() == []


def test_a_key_is_never_replaced(ask, store, elsewhere):
    ours, theirs = store.create("route-clash"), elsewhere.create("route-clash")
    assert "never overwritten" in ask("key/new", "route-clash").json()["error"]
    imported = ask("key/import", export_key(elsewhere, "route-clash").decode()).json()
    assert "never overwritten" in ask("key/rename", imported["keys"][0]["name"], new_name="route-clash").text
    assert store.load(imported["keys"][0]["name"]).same_secret(theirs)
    assert store.load("route-clash").same_secret(ours)


def test_no_reply_holds_a_secret_and_no_request_loses_a_key(ask, server, store, elsewhere):
    secret, text = bytes(range(100, 132)), "a private commission"
    elsewhere.add("route-private", secret).ledger.add(text)
    backup = export_key(elsewhere, "route-private").decode()
    first = ask("key/import", backup)
    assert len(store.load("route-private").ledger.words()) == 1
    store.load("route-private").ledger.add(secret.hex())  # as the first release allowed

    inputs = ("route-private", secret.hex(), backup, backup.replace("check ", "check 0"))
    seen = "".join(ask(route, each).text for route in ROUTES for each in inputs) + first.text + server.log
    assert secret.hex() not in seen
    assert text in ask("key/history", "route-private").text
    assert store.load("route-private").same_secret(elsewhere.load("route-private"))


def test_a_damaged_key_says_so(ask, store):
    (store.create("route-damaged").folder / "key.txt").write_text("torn")
    described = ask("key/describe", "route-damaged").json()
    assert described["state"] == "unusable"
    assert "Import its backup" in described["problem"]


@pytest.mark.parametrize("name", ["../outside", "", "con", "x" * 41])
def test_a_bad_name_is_refused(ask, store, name):
    before = store.names()
    assert "A key name has" in ask("key/new", name).json()["error"]
    assert ask("key/describe", name).json()["state"] == "unusable"
    assert store.names() == before


@pytest.mark.parametrize(("message", "whole"), [("@ada_paint", True), ("", True), ("Painted by Zoë", False)])
def test_whether_a_message_travels_whole(ask, message, whole):
    assert ask("message/describe", message).json()["whole"] == whole


@pytest.mark.parametrize(
    ("route", "text", "status", "reason"),
    [
        ("message/describe", "x" * 1001, 400, "limit is 1,000"),
        ("message/describe", "\ud800", 400, "broken character"),
        ("key/import", "a shopping list \ud800", 400, "not a GROW key"),
        ("key/new", "x" * (1 << 17), 413, "too large"),
    ],
    ids=["long", "surrogate", "not a key", "large name"],
)
def test_bad_text_gets_its_reason(ask, route, text, status, reason):
    reply = ask(route, text)
    assert reply.status_code == status
    assert reason in reply.json()["error"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"7", b'{"name": 7}', b"\xff", b"[" * 9999], ids=len)
def test_a_malformed_request_is_refused(server, body):
    reply = server.post("/grow/key/new", data=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 400


def test_only_json_is_taken(server, store):
    reply = server.post("/grow/key/new", data='{"name": "by-form"}', headers={"Content-Type": "text/plain"})
    assert reply.status_code == 415
    assert "by-form" not in store.names()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-site", "Grow-Editor": "1"}, 403),
        ({"Host": "studio.test", "Origin": "http://other.test"}, 403),
        ({"Host": "studio.test", "Origin": "null"}, 403),
        ({"Host": "studio.test", "Origin": "http://studio.test"}, 200),
        ({"Origin": "https://proxy.test", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://proxy.test", "Grow-Editor": "1"}, 200),
    ],
)
def test_only_the_editor_and_programs_are_answered(server, headers, status):
    for route in [*ROUTES, "check", "evidence", "unzip", "record/add"] if status == 403 else ["key/list"]:
        assert server.post(f"/grow/{route}", json={"name": "planted"}, headers=headers).status_code == status


def test_other_sites_may_not_send_the_editors_header(server):
    allowed = server.http.options(f"{server.url}/grow/key/new").headers["Access-Control-Allow-Headers"]
    assert "Content-Type" in allowed
    assert "grow" not in allowed.lower() and "*" not in allowed


@pytest.mark.parametrize("widget", ["message", "key_name"])
@pytest.mark.parametrize("wiring", ["connected", "unconnected", "linked"])
@pytest.mark.parametrize("bare", [False, True])
def test_a_pasted_secret_reaches_no_png_history_or_log(server, store, elsewhere, widget, wiring, bare):
    secret = hashlib.sha256(f"{widget}{wiring}{bare}".encode()).digest()
    key = (store if bare else elsewhere).add(f"pasted-{secret.hex()[:6]}", secret)
    pasted = secret.hex() if bare else elsewhere.key_file(key.name).decode()
    graph = Graph()
    text = graph.add("PrimitiveString", value=pasted) if wiring == "linked" else pasted
    node = graph.add("GROWKey", **{"key_name": "default", "message": "", widget: text})
    blank = graph.add("EmptyImage", width=64, height=64, batch_size=1, color=secret[0])
    save = graph.add("SaveImage", images=blank, filename_prefix="pasted")
    if wiring != "unconnected":
        graph.add("PreviewAny", source=node)
    workflow = {"nodes": [{"type": "GROWKey", "widgets_values": [pasted, "kept"]}]}
    reply = server.post(
        "/prompt", json={"prompt": graph, "extra_data": {"extra_pnginfo": {"workflow": workflow}}}
    )
    result = server.wait(reply.json()["prompt_id"])

    assert ("secret was pasted" in reply.text) == (wiring == "connected")
    assert ("secret was pasted" in result.message) == (wiring == "linked")
    assert secret.hex() not in reply.text + str(result.history) + server.log
    if wiring != "linked":  # where the error may come before the picture
        (png,) = server.pictures(result, save)
        assert "kept" in png.text["workflow"]
        assert secret.hex() not in str(png.text)
