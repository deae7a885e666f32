import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from grow_core import KeyStore, open_picture, read_picture
from grow_core.format.code import encode
from grow_core.format.constants import octave_for
from grow_core.format.pattern import pattern_for
from grow_core.format.payload import to_word
from tests.core.keys.entries import imported
from tests.frozen import specification

FOLDER = Path(__file__).parent / "format-1"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
SECRET = bytes.fromhex(VECTORS["secret"])
X, Y = np.transpose(VECTORS["cells"])


@pytest.fixture
def key(tmp_path):
    return KeyStore(shutil.copytree(FOLDER / "keys", tmp_path / "keys")).load("test")


@pytest.mark.parametrize(("name", "message"), VECTORS["pictures"].items())
def test_a_frozen_picture_reads(key, name, message):
    pixels = open_picture(FOLDER / name).pixels
    match = read_picture(pixels, key).matches[0]
    assert (match.message, match.first_marked[:10]) == (message, "2027-01-02")
    blind = read_picture(pixels, key, blind=True).matches[0]
    assert (blind.message, blind.fingerprint) == (None if match.fingerprint else message, match.fingerprint)


def test_the_frozen_export_imports_whole(tmp_path):
    key = imported(KeyStore(tmp_path), (FOLDER / "test-export.txt").read_bytes()).key
    assert (key.fingerprint, len(key.ledger.words())) == (VECTORS["fingerprint"], 4)


@pytest.mark.parametrize("vector", VECTORS["messages"], ids=lambda vector: vector["word"])
def test_the_product_and_the_specification_give_the_vectors(key, vector):
    word = to_word(key, vector["text"])
    assert f"{word:016x}" == vector["word"]
    assert np.packbits(specification.coded_bits(word), bitorder="little").tobytes().hex() == vector["coded"]

    pattern = pattern_for(key, torch.device("cpu"))
    signs = encode(np.array([word], np.uint64))[0] * pattern.signs[vector["octave"]].numpy()
    payload = specification.payload(SECRET, word, vector["octave"])
    assert payload[Y, X] == pytest.approx(vector["payload"], abs=1e-3)
    assert signs @ pattern.carriers.numpy() / 16 == pytest.approx(payload.ravel(), abs=1e-3)
    assert specification.pilot(SECRET)[Y, X] == pytest.approx(VECTORS["pilot"], abs=1e-3)
    assert pattern.pilot.numpy() == pytest.approx(specification.pilot(SECRET).ravel(), abs=1e-3)


def test_the_specification_is_enough_to_find_a_mark():
    image = Image.open(FOLDER / "image.png").convert("L").convert("F")
    luma = np.array(image.resize((image.width // 8, image.height // 8), Image.Resampling.BOX))
    evidence = np.zeros((64, 64))
    for axis in (0, 1):
        step = np.diff(luma, axis=axis, append=luma.take([-1], axis))
        evidence[: luma.shape[0], : luma.shape[1]] -= np.diff(step / (step**2 + 9), axis=axis, prepend=0)

    def levels(tile):
        return np.fft.ifft2(np.fft.fft2(evidence).conj() * np.fft.fft2(tile)).real / np.linalg.norm(evidence)

    shift = levels(specification.pilot(SECRET)).argmax()
    assert levels(specification.payload(SECRET, 0x7F34684D36D2BE27, 0)).flat[shift] > 8


def test_octaves_change_where_the_format_says():
    sides = (256, 1456, 1457, 2912, 2913, 11648, 11649)
    assert [octave_for(side, side) for side in sides] == [0, 0, 1, 1, 2, 3, 4]
