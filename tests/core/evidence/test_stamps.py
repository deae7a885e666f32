"""Stamping a record. Every request goes to the authority that these tests start."""

import hashlib
import sys
from threading import Event

import pytest

from grow_core import GrowError, KeyStore, stamp_record
from grow_core.evidence import authority as client
from grow_core.evidence.statement import Statement, climb, digest, plant
from tests.core.command import grow
from tests.core.keys.entries import entry


@pytest.fixture
def key(authority):
    key = KeyStore("keys").add("default", bytes(range(32)))
    word = key.ledger.add("a private commission")
    key.record.merge(entry(n, word=word, name=f"{n}.png", sha256=digest(f"file {n}")) for n in range(5))
    return key


def root_of(proof):
    return climb(Statement.parse(proof.statement), proof.path.hex(" ", 32).split())[-1]


@pytest.mark.parametrize("count", [1, 2, 3, 7, 8, 33])
def test_every_leaf_and_no_other_climbs_to_the_root(count):
    *statements, stranger = (
        Statement(digest(str(n)), "0", "2027-01-02T08:30:00Z", "unknown", digest(""), "none")
        for n in range(count + 1)
    )
    root, paths = plant([digest(each.text) for each in statements])
    for statement, path in zip(statements, paths, strict=True):
        assert climb(statement, path)[-1] == root != climb(stranger, path)[-1]
        assert len(path) <= count.bit_length()


def test_one_hash_leaves_the_machine_and_covers_all_that_had_no_stamp(key, authority):
    result = grow("stamp", "--authority", authority.url)
    assert result.code == 0 and "5 pictures stamped at 20" in result.out and "Test Authority" in result.out
    (request,), (stamp,) = authority.requests, key.record.stamps().values()
    assert len(request) < 80 and hashlib.sha256(stamp.root.encode()).digest() in request
    proofs = [key.record.proofs(f"{n:016x}")[0][0] for n in range(5)]
    assert {root_of(proof) for proof in proofs} == {stamp.root}
    assert len({proof.salt for proof in proofs}) == 5
    for bound in (digest("file 3"), digest(b"RIFF3"), key.fingerprint):
        assert bound in proofs[3].statement

    assert "nothing was sent" in grow("stamp", "--authority", authority.url).out
    key.record.add(entry(9, word=None))
    assert stamp_record(key, authority.url).pictures == 1
    assert (len(authority.requests), key.record.count_unstamped()) == (2, 0)


def test_stamps_come_back_from_a_backup(key, authority):
    stamp_record(key, authority.url)
    assert grow("key", "export", "default", "--history", "-o", "backup.txt").code == 0
    assert grow("key", "import", "backup.txt", "--keys", "elsewhere").code == 0
    restored = KeyStore("elsewhere").load("default").record
    assert restored.proofs(f"{4:016x}") == key.record.proofs(f"{4:016x}") != []
    assert restored.count_unstamped() == 0


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index:][1:]


FAULTS = {
    "refuses": (lambda sign, request: sign(request, "strict"), "refused to give"),
    "fails": (lambda *_: 503, "status 503"),
    "redirects": (lambda *_: 302, "status 302"),
    "hangs": (lambda *_: Event().wait(3) or None, "gave no answer"),
    "hangs up": (lambda *_: None, "cannot be reached"),
    "is a web page": (lambda *_: b"<html>Welcome", "did not answer with a time stamp"),
    "is cut short": (lambda sign, request: sign(request)[:900], "did not answer with a time stamp"),
    "another hash": (lambda sign, request: sign(flipped(request, 40)), "did not sign the request"),
    "another nonce": (lambda sign, request: sign(flipped(request, -5)), "did not sign the request"),
    "bad signature": (lambda sign, request: flipped(sign(request), -3), "did not sign the request"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_authority_gives_a_clear_error_and_changes_nothing(key, authority, monkeypatch, fault):
    answer, words = FAULTS[fault]
    authority.answer = lambda request: answer(authority.sign, request)
    if fault == "hangs":
        monkeypatch.setattr(client, "WAIT_SECONDS", 0.2)
    before = (key.folder / "record.sqlite").read_bytes()
    result = grow("stamp", "--authority", authority.url)
    assert result.code == 2 and words in result.err and "nothing was stamped" in result.err
    assert (key.folder / "record.sqlite").read_bytes() == before


def test_an_address_that_is_no_web_address_is_refused(key):
    with pytest.raises(GrowError, match="starts with http"):
        stamp_record(key, "backup.txt")


def test_without_the_extra_it_says_how_to_install_it(key, authority, monkeypatch):
    monkeypatch.setitem(sys.modules, "asn1crypto", None)
    monkeypatch.delitem(sys.modules, client.__name__)
    assert "pip install pyhanko certifi" in grow("stamp", "--authority", authority.url).err
    assert grow("record", "list").code == 0
