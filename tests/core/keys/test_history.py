"""Searching, forgetting, credit and time stamps, through backups too."""

import io
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from grow_core.errors import GrowError
from grow_core.keys.backup import Unsaved, note_saved, unsaved, write_backup
from grow_core.keys.credit import Credit
from grow_core.keys.keystore import KeyStore
from grow_core.keys.restore import restore
from grow_core.record.entry import Proof, Stamp
from tests.core.command import grow
from tests.core.keys.entries import entry, export_history, export_key, imported

CLIENT = "Zoë Brandt Studios"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return KeyStore("keys")


@pytest.fixture
def key(store):
    key = store.create("default")
    own, client = key.ledger.add("@ada"), key.ledger.add(CLIENT, recipient=True)
    key.record.merge(
        [
            entry(1, word=own, name="Straße 100%.png", time="2026-12-31T23:59:59Z"),
            entry(2, word=client, name="fox.png", time="2027-01-01T00:00:00Z"),
            entry(3, word=own, title="zoë at dusk", time="2027-01-31T12:00:00Z"),
            entry(4, word=None, name="old_fox.jpg", time="2027-02-01T00:00:00Z"),
            entry(5, word=client, name="fox.mp4", time="2027-03-01T00:00:00Z", moment=0, length=2000),
            entry(6, word=client, name="fox.mp4", clip=entry(5).id, moment=1000, length=2000),
        ]
    )
    return key


def stamp(key, byte):
    root = f"{byte:02x}" * 32
    proofs = {e.id: Proof(root, e.sha256, e.thumbnail, "leaf", b"salt", b"") for e in key.record.unstamped()}
    key.record.add_stamp(Stamp(root, f"2027-04-{byte:02}T00:00:00Z", "An authority", b"reply"), proofs)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("", [5, 4, 3, 2, 1]),
        ("FOX", [5, 4, 2]),
        ("zoe\u0308", [5, 3, 2]),
        ("--name zoë", [3]),
        ("--name STRASSE", [1]),
        ("%", [1]),
        ("_", [4]),
        ("--message ada", [3, 1]),
        ("--recipient ada", []),
        ("--recipient brandt --name png", [2]),
        ("--since 2027 --until 2027-01-31", [3, 2]),
        ("--until 2027-01", [3, 2, 1]),
        ("--since 2027-01-01T00:30:00+01:00 --until 2027-01-01T00:00:00.000Z", [2, 1]),
        ("--limit 2 --page 2", [3, 2]),
        ("fox --limit 2 --page 9", []),
    ],
)
def test_search(key, words, found):
    assert [int(row["id"]) for row in grow("record", "list", "--json", *words.split()).rows] == found


@pytest.mark.parametrize("date", ["31/01/2027", "2027-02-30", "2027-13", "Tuesday"])
def test_a_date_that_is_none_is_refused(key, date):
    result = grow("record", "list", "--since", date)
    assert result.code == 2 and "2027-01-31" in result.err


def test_the_list_tells_recipients_and_unmarked_pictures(key):
    lines = grow("record", "list").out.splitlines()
    assert lines[0].endswith(f'for "{CLIENT}"  fox.mp4') and lines[1].endswith("(not marked)  old_fox.jpg")


def test_forget_first_says_what_is_lost_and_then_leaves_no_trace(store, key):
    stamp(key, 1)
    before = export_key(store, "default")
    asked = grow("forget", CLIENT)
    assert asked.code == 2 and "2 pictures" in asked.out and "a code in place of this text" in asked.out
    assert CLIENT in grow("forget", "brandt", "--yes").err
    assert export_key(store, "default") == before
    assert grow("forget", CLIENT, "--yes").code == 0
    assert [int(each.id) for each in key.record.entries()] == [1, 3, 4]
    assert [each.text for each in key.ledger.entries().values()] == ["@ada"]
    stored = b"".join(path.read_bytes() for path in key.folder.iterdir())
    assert b"Brandt" not in stored and b"fox.mp4" not in stored


def test_a_recipient_stays_one_through_marking_and_backups(store, key):
    word = key.ledger.add("@ada", recipient=True)
    key.ledger.add("@ada")
    own = key.ledger.add("@zoe")
    away = imported(KeyStore("away"), export_key(store, "default")).key
    assert [away.ledger.find(each).recipient for each in (word, own)] == [True, False]


def test_credit_is_set_in_parts_and_the_later_one_survives_backups(store, key):
    assert not key.credit
    grow("key", "credit", "--creator", " Zoe\u0308\nB. ", "--link", "zoe@example.org")
    earlier = export_key(store, "default")
    assert "AI label:   on" in grow("key", "credit", "--ai-label", "--link", "").out
    assert key.credit == Credit("Zoë B.", ai_label=True) and unsaved(key).credit
    imported(store, earlier)
    away = imported(KeyStore("away"), earlier).key
    assert away.credit == Credit("Zoë B.", link="zoe@example.org")
    imported(KeyStore("away"), export_history(store, "default"))
    assert grow("key", "import", "keys", "--keys", "copy").code == 0
    assert (
        away.credit
        == key.credit
        == KeyStore("copy").load("default").credit
        == Credit("Zoë B.", ai_label=True)
    )
    assert not unsaved(away)


def test_a_credit_takes_no_secret_and_no_broken_text(store, key):
    for text in (store.key_file("default").split()[3].decode(), "x" * 251, "a\0b"):
        with pytest.raises(GrowError):
            key.set_credit(Credit(copyright=text))
    assert not key.credit


def test_a_stamp_keeps_what_it_binds_when_its_entry_is_completed_and_merged(store, key):
    away = imported(KeyStore("away"), export_key(store, "default")).key
    assert key.record.count_unstamped() == 5
    stamp(key, 1)
    assert (key.record.count_unstamped(), list(key.record.unstamped())) == (0, [])
    key.record.add(replace(key.record.get(entry(3).id), name="a.png", sha256="a" * 64, thumbnail=b"new"))
    assert key.record.count_unstamped() == 1
    stamp(key, 3)
    stamp(away, 2)
    imported(KeyStore("away"), export_history(store, "default"))
    bound = [
        (stamp.time[:10], proof.sha256, proof.thumbnail) for proof, stamp in away.record.proofs(entry(3).id)
    ]
    assert bound == [
        ("2027-04-01", None, b"RIFF3"),
        ("2027-04-02", None, b"RIFF3"),
        ("2027-04-03", "a" * 64, b"new"),
    ]
    assert (away.record.count_unstamped(), unsaved(away).pictures) == (0, 5)


def test_a_backup_counts_only_for_what_it_held(store, key):
    backup = write_backup(store, "default", io.BytesIO(), secret=False, history=True)
    assert unsaved(key) == Unsaved(True, 1, 5)
    key.record.add(entry(7, time="2001-01-01T00:00:00Z"))
    key.ledger.add("a later and longer message")
    note_saved(key, backup)
    assert unsaved(key) == Unsaved(True, 1, 1)
    assert "not in a backup: the secret, 1 message, 1 picture" in grow("key", "list").out
    grow("key", "export", "default", "-o", "backup.txt")
    assert "(backed up)" in grow("key", "list").out
    stamp(key, 1)
    assert unsaved(key).pictures == 6


def test_a_routine_backup_stays_small_and_says_what_it_leaves_out(key):
    noise = random.Random(0).randbytes
    key.record.merge(entry(n, thumbnail=noise(3000), time="2027-06-01T00:00:00Z") for n in range(10, 405))
    routine, whole = (grow("key", "export", "default", "-o", *words) for words in (["a"], ["b", "--history"]))
    assert Path("a").stat().st_size < 1.01 * 2**20 < Path("b").stat().st_size
    assert "not complete" in routine.out and "not complete" not in whole.out and "400 pictures" in whole.out
    first = grow("key", "import", "a", "--keys", "away")
    record = KeyStore("away").load("default").record
    assert f"{400 - record.count()} are still missing" in first.out and record.get(entry(404).id)
    assert "missing" not in grow("key", "import", "a", "b", "--keys", "away").out
    assert list(record.entries()) == list(key.record.entries())


def test_a_routine_backup_that_leaves_pictures_out_does_not_count_for_them(key):
    key.record.merge(entry(n, thumbnail=bytes(3000)) for n in range(10, 305))
    grow("key", "export", "default", "-o", "a")
    assert unsaved(key) == Unsaved(False, 0, 300)


def test_the_last_whole_backup_and_the_last_routine_one_hold_all_that_counts_as_saved(key, monkeypatch):
    monkeypatch.setattr("grow_core.keys.backup.ROUTINE_BYTES", 1700)  # three entries
    grow("key", "export", "default", "--history", "-o", "whole")
    for number, left in ((7, 0), (8, 0), (9, 0), (10, 1)):
        key.record.add(entry(number, time="2001-01-01T00:00:00Z"))
        grow("key", "export", "default", "-o", f"routine-{number}")
        assert unsaved(key).pictures == left
    grow("key", "import", "whole", "routine-9", "--keys", "away")
    assert KeyStore("away").load("default").record.count() == 8


@pytest.mark.parametrize("whose", ["default", "other", "later"])
def test_no_secret_reaches_the_record_its_list_or_a_history(store, key, whose):
    secret = bytes(range(32))
    if whose == "default":
        secret = bytes.fromhex(store.key_file("default").split()[3].decode())
    elif whose == "other":
        store.add("other", secret)
    text = f"a fox {secret.hex().upper()} at dusk"
    key.record.add(entry(7, word=key.ledger.add(text), name=text, title=text, prompt=text))
    if whose == "later":
        store.add("later", secret)
    else:
        assert secret.hex()[:20].upper().encode() not in (key.folder / "record.sqlite").read_bytes()
    listed = grow("record", "list", "--json")
    assert secret.hex()[:20] not in (listed.out + export_history(store, "default").decode()).lower()
    assert "a fox (GROW removed a key's secret from here) at dusk" in [row["prompt"] for row in listed.rows]


def test_a_graph_loses_only_its_secrets_and_stays_json(store, key):
    file = store.key_file("default").decode()
    bare, hash = file.split()[3], "ab" * 32
    graph = {"1": {"text": f'İ "a" {file} b', "seed": 5}, bare: [f"face{bare[:9]}\n{bare[9:]}", hash]}
    gone = "(GROW removed a key's secret from here)"
    expected = {"1": {"text": f'İ "a" {gone}\n b', "seed": 5}, gone: [f"face{gone}", hash]}
    assert key.without_secrets(graph) == json.loads(key.without_secrets(json.dumps(graph))) == expected


def test_an_entry_whose_stamp_was_lost_counts_as_unstamped(store, key):
    stamp(key, 1)
    data = export_key(store, "default").replace(b"An authority", b"An auth0rity")
    restored = restore(KeyStore("away"), [("backup.txt", data)])
    assert "lacks 1 time stamp" in restored.problems[0]
    assert restored.keys[0].key.record.count_unstamped() == 5
