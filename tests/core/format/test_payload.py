from random import Random

import pytest

from grow_core.errors import GrowError
from grow_core.format import payload
from grow_core.format.payload import Payload, from_word, normalise, to_word, travels_whole
from grow_core.keys.key import Key

KEY = Key("test", bytes(range(32)))


@pytest.mark.parametrize("text", ["", "0", "007", "9" * 19, "0" * 19, "@ada_paint", "© Ada 2027", "©" * 10])
def test_short_text_travels_whole(text):
    assert travels_whole(text)
    assert from_word(KEY, to_word(KEY, text)) == Payload(text, None)


@pytest.mark.parametrize("text", ["9" * 20, "@ada_paints", "é", "٣", "a\nb", "\0", "画" * 1000])
def test_other_text_travels_as_a_keyed_digest(text):
    assert not travels_whole(text)
    read = from_word(KEY, to_word(KEY, text))
    other = Key("other", b"other")
    assert read.text is None
    assert len(read.digest) == 15
    assert read != from_word(other, to_word(other, text))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("", 0x769258017C1171BC),
        ("007", 0x4EB63126AB51E294),
        ("@ada_paint", 0x7F34684D36D2BE27),
        ("Painted by Zoë", 0x607D7E673609B528),
    ],
)
def test_the_documented_words(text, word):
    assert to_word(KEY, text) == word


def test_spellings_are_one_message():
    assert to_word(KEY, " cafe\u0301\u3000\n") == to_word(KEY, "caf\xe9")
    assert normalise("x² ™") == "x² ™"


@pytest.mark.parametrize(("text", "why"), [("x" * 1001, "1,001 characters"), ("a\ud800", "surrogate")])
def test_bad_messages_are_refused(text, why):
    with pytest.raises(GrowError, match=why):
        to_word(KEY, text)


def test_a_word_that_gives_text_is_that_texts_word():
    rng = Random(0)
    reads = {word: from_word(KEY, word) for word in (rng.getrandbits(64) for _ in range(3000))}
    assert all(to_word(KEY, read.text) == word for word, read in reads.items() if read and read.text)
    assert 0.05 < list(reads.values()).count(None) / len(reads) < 0.1


def test_reserved_and_unwritten_values_give_nothing():
    handles = payload._HANDLES
    assert handles.stop <= 15 << 60
    for value in (handles.stop, 2**64 - 1, handles.value(""), handles.value("42"), handles.value(" a")):
        assert from_word(KEY, payload._permute(KEY, value, range(8))) is None


def test_sequential_ids_get_unrelated_words():
    distances = [(to_word(KEY, str(n)) ^ to_word(KEY, str(n + 1))).bit_count() for n in range(500)]
    assert min(distances) > 14
    assert sum(distances) / 500 == pytest.approx(32, abs=1)
