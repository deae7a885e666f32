import copy
import hashlib
import pickle

import pytest

from grow_core.keys.key import Key

SECRET = bytes(range(32))


def test_the_stream_is_the_documented_hash():
    expected = hashlib.shake_256(b"GROW/1/32/" + SECRET + "é/label".encode()).digest(100)
    assert Key("a", SECRET).stream("é/label", 100) == expected
    assert Key("a", SECRET).fingerprint == "a84b-8fa0-f91e"


def test_secret_and_label_cannot_run_together():
    assert Key("a", b"ab").stream("c", 16) != Key("a", b"a").stream("bc", 16)


def test_keys_are_frozen_values():
    key = Key("a", SECRET)
    assert len({key, Key("a", SECRET), Key("a", SECRET[::-1])}) == 2
    assert copy.deepcopy([key]) == [key]
    with pytest.raises(AttributeError):
        key.name = "b"


def test_no_attribute_shows_the_secret():
    key = Key("a", SECRET)
    shown = f"{key} {key!r} {[getattr(key, name) for name in dir(key)]}"
    assert SECRET.hex() not in shown
    assert repr(SECRET)[2:-1] not in shown


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_key_cannot_be_pickled(protocol):
    with pytest.raises(TypeError, match="Pass its name"):
        pickle.dumps(Key("a", SECRET), protocol)
