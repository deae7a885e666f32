import re

import numpy as np
import pytest

from grow_core.errors import GrowError
from grow_core.format.payload import to_word
from grow_core.keys.key import Key
from grow_core.keys.keystore import KeyStore
from tests.core.processes import fill_disk_at, posix_only, run, start

TEXTS = ["", "@ada", 'a "quoted"\r\nline\u2028\\', "画家 🎨 café", "x" * 1000]


@pytest.fixture
def key(tmp_path):
    return KeyStore(tmp_path).create("a")


def texts(key):
    return [entry.text for word in key.ledger.words() if (entry := key.ledger.find(word))]


def test_messages_come_back_from_disk_and_from_memory(key, tmp_path):
    in_memory = Key("b", b"b")
    for each in (key, in_memory):
        assert [each.ledger.add(text) for text in TEXTS * 2] == [to_word(each, text) for text in TEXTS * 2]
    assert texts(KeyStore(tmp_path).load("a")) == texts(in_memory) == TEXTS
    assert key.ledger.words().dtype == np.uint64
    assert len((key.folder / "ledger.txt").read_bytes().splitlines()) == len(TEXTS)


def test_the_first_time_is_kept(key):
    word, path = key.ledger.add("mine"), key.folder / "ledger.txt"
    path.write_text(path.read_text() + re.sub(r" \d{4}", " 2001", path.read_text()))
    key.ledger.add(" mine ")
    assert re.fullmatch(r"2001-\d\d-\d\dT\d\d:\d\d:\d\dZ", key.ledger.find(word).first_marked)


def test_reading_writes_nothing(key):
    assert key.ledger.words().size == 0
    assert key.ledger.find(1) is None
    assert [path.name for path in key.folder.iterdir()] == ["key.txt"]


def test_a_large_ledger_is_cached_until_it_changes(key):
    lines = (f'{n:016x} 2027-01-01T00:00:00Z "message {n}"\n' for n in range(100_000))
    (key.folder / "ledger.txt").write_text("".join(lines))
    assert key.ledger.words() is key.ledger.words()
    word = key.ledger.add("one more")
    assert len(key.ledger.words()) == 100_001
    assert key.ledger.find(word).text == "one more"


def test_an_edited_line_gives_no_text_until_the_message_is_marked_again(key):
    word, path = key.ledger.add("painted by Ada"), key.folder / "ledger.txt"
    path.write_text(path.read_text().replace("Ada", "Mallory"))
    assert key.ledger.find(word) is None
    key.ledger.add("painted by Ada")
    assert key.ledger.find(word).text == "painted by Ada"


def test_a_line_torn_anywhere_hides_no_other(key):
    path = key.folder / "ledger.txt"
    key.ledger.add("first")
    first = path.read_bytes()
    key.ledger.add('é "torn"')
    whole = path.read_bytes()
    for cut in range(len(first), whole.rindex(b'"') + 1):
        path.write_bytes(whole[:cut])
        key.ledger.add("last")
        assert texts(key) == ["first", "last"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_ledger_saved_by_any_editor_still_works(key, encoding, newline):
    for text in TEXTS:
        key.ledger.add(text)
    path = key.folder / "ledger.txt"
    path.write_text(path.read_text(), encoding, newline=newline)
    key.ledger.add("later")
    assert texts(key) == [*TEXTS, "later"]


def test_an_unreadable_ledger_is_an_error(key):
    (key.folder / "ledger.txt").mkdir()
    with pytest.raises(GrowError, match="Cannot read"):
        key.ledger.words()


def test_parallel_writers_lose_and_repeat_nothing(key, tmp_path):
    code = "for n in range(20):\n for who in (number, 'all'): store.load('a').ledger.add(f'{who} {n}')"
    assert run(tmp_path, code, 3) == [""] * 3
    assert set(texts(key)) == {f"{who} {n}" for who in (0, 1, 2, "all") for n in range(20)}
    assert len((key.folder / "ledger.txt").read_bytes().splitlines()) == 80


def test_a_killed_writer_keeps_what_it_confirmed_and_frees_the_lock(key, tmp_path):
    code = "for n in range(10**6): print(store.load('a').ledger.add(str(n)), flush=True)"
    with start(tmp_path, code)[0] as writer:
        confirmed = [int(writer.stdout.readline()) for _ in range(20)]
        writer.kill()
    confirmed.append(key.ledger.add("after"))
    assert all(key.ledger.find(word) for word in confirmed)


@posix_only
def test_a_full_disk_is_an_error_and_loses_nothing(key, tmp_path):
    key.ledger.add("first")
    (output,) = run(tmp_path, fill_disk_at(100) + "store.load('a').ledger.add('x' * 500)")
    assert "GrowError: Cannot write the ledger" in output
    key.ledger.add("last")
    assert texts(key) == ["first", "last"]


def test_a_line_that_is_repeated_is_checked_once(key, monkeypatch):
    word, path = key.ledger.add("mine"), key.folder / "ledger.txt"
    path.write_bytes(path.read_bytes() * 200_000)
    checked = []
    monkeypatch.setattr("grow_core.keys.ledger.to_word", lambda *given: checked.append(0) or to_word(*given))
    assert (key.ledger.find(word).text, len(checked)) == ("mine", 1)
