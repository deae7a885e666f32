import hashlib

import pytest

from grow_core import GrowError, Key, KeyStore, make_mark
from grow_core.keys.keyfile import encode_secret
from tests.core.command import grow, mark, photo
from tests.core.keys.entries import export_key, imported

OWN, NEIGHBOUR, FOREIGN = (hashlib.sha256(bytes([n])).digest() for n in range(3))
FILE = encode_secret(FOREIGN).decode()
PASTES = {
    "file": FILE,
    "file on one line": FILE.replace("\n", " "),
    "file without its first line": FILE.split("\n", 1)[1],
    "file from the secret on": FILE.split("secret ")[1],
    "long export": FILE + "x" * 2000,
    "bare": OWN.hex(),
    "another key's": NEIGHBOUR.hex(),
    "wrapped, in capitals": f"{OWN.hex()[:40]}\r\n{OWN.hex()[40:]}".upper(),
    "among words": f"Ada {OWN.hex()} face",
}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = KeyStore("keys")
    store.add("default", OWN)
    store.add("other", NEIGHBOUR)
    return store


@pytest.mark.parametrize("paste", PASTES)
def test_a_pasted_secret_is_refused_unrecorded_and_unechoed(store, paste):
    with pytest.raises(GrowError, match="secret was pasted") as caught:
        make_mark(store.load("default"), PASTES[paste])
    photo().save("in.bmp")
    result = mark("in.bmp", "out.png", message=PASTES[paste])
    assert (result.code, result.out, result.err) == (2, "", f"error: {caught.value}\n")
    assert not any(secret.hex()[:8] in result.err for secret in (OWN, NEIGHBOUR, FOREIGN))
    assert not list(store.root.glob("*/ledger.txt"))


def test_a_key_in_memory_knows_its_own_secret():
    with pytest.raises(GrowError, match="secret was pasted"):
        make_mark(Key("a", OWN), OWN.hex())


def test_an_unquoted_paste_is_not_echoed(store):
    result = grow("mark", "in.png", "-o", "out.png", "--message", *FILE.split())
    assert result.code == 2 and "unrecognized" in result.err
    assert FOREIGN.hex() not in result.err


@pytest.mark.parametrize(
    "message", [FOREIGN.hex(), f"sha256 {FOREIGN.hex()}", "my secret garden", "grow-key 1"]
)
def test_hashes_and_ordinary_words_are_messages(store, message):
    assert make_mark(store.load("default"), message).message == message


def test_a_ledger_that_already_holds_a_secret_loads_whole(store):
    word = store.load("default").ledger.add(FILE)
    restored = imported(KeyStore("away"), export_key(store, "default"))
    assert restored.key.same_secret(store.load("default"))
    assert restored.key.ledger.entries()[word].text == FILE.strip()
