"""GROW Mark Image and GROW Extract."""

import json
import re

import pytest
import torch
from PIL import Image

from harness.pictures import as_image, rocket
from tests.nodes.studio import MESSAGE, read, said


@pytest.fixture
def key(host, keys):
    return host.call("GROWKey", message=MESSAGE)


@pytest.fixture
def image():
    return as_image(rocket())


def mark(host, image, key, **settings):
    return host.call("GROWMarkImage", image=image, key=key, **settings)


def rescued(error):
    return as_image(Image.open(re.search(r"kept as (.*?\.png)", str(error.value))[1]))


def test_extract_answers_for_each_picture_and_passes_the_batch_on(host, key, image):
    batch = torch.cat([image, mark(host, image, key)])
    output = host.execute("GROWExtract", image=batch, key=key)
    found, messages, p_values, reports, passed = output.args
    assert (found, messages) == ([False, True], ["", MESSAGE])
    assert p_values[0] > 1e-6 >= p_values[1]
    assert [json.loads(report)["verdict"] for report in reports] == ["not found", "marked"]
    assert json.dumps(output.ui["grow_readings"]) == f"[{', '.join(reports)}]"
    assert passed is batch


def test_require_names_the_unmarked_picture_and_keeps_the_render(host, key, image, refused):
    marked = mark(host, image, key)
    assert host.call("GROWExtract", image=marked, key=key, require=True)[0] == [True]
    with refused("not found in picture 1 of 2") as error:
        host.call("GROWExtract", image=torch.cat([image, marked]), key=key, require=True)
    assert torch.equal(rescued(error), image)


def test_a_picture_too_plain_is_refused_and_kept(host, key, image, refused):
    with refused("Picture 2 of 2: .*not marked") as error:
        mark(host, torch.cat([image, torch.ones_like(image)]), key)
    assert torch.equal(rescued(error), image)


def test_marking_keeps_its_input_and_alpha(host, key, image):
    rgba = torch.cat([image, torch.linspace(0, 1, 384).expand(1, 384, 384)[..., None]], 3)
    before = rgba.clone()
    marked = mark(host, rgba, key)
    assert torch.equal(rgba, before)
    assert torch.equal(marked[..., 3], rgba[..., 3])
    assert read(host, marked, key) == [MESSAGE]


@pytest.mark.parametrize("change", [torch.Tensor.half, torch.Tensor.bfloat16, lambda image: image[..., :1]])
def test_other_kinds_of_image_tensor(host, key, image, change):
    marked = mark(host, change(image), key)
    assert read(host, marked, key) == read(host, change(marked), key) == [MESSAGE]


def test_strength_0_passes_the_picture_on_and_says_so(host, no_keys, image):
    output = host.execute("GROWMarkImage", image=image, key=host.call("GROWKey"), strength=0.0)
    assert output.args[0] is image
    assert "adds no mark" in said(output.ui["grow_status"], "warning")
    assert no_keys.names() == []


@pytest.mark.parametrize("node", ["GROWMarkImage", "GROWExtract"])
@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (torch.rand(1, 16, 16, 3), "too small"),
        (torch.full((1, 384, 384, 3), torch.nan), "NaN"),
        (torch.zeros(0, 384, 384, 3), "batch of pictures"),
    ],
)
def test_a_bad_picture_gets_a_clear_message(host, key, refused, node, picture, reason):
    with refused(reason):
        host.call(node, image=picture, key=key)


@pytest.mark.parametrize("node", ["GROWMarkImage", "GROWExtract"])
def test_a_batch_shows_progress_and_can_be_cancelled(host, key, image, monkeypatch, node):
    import comfy.model_management as management

    done = []

    def cancel(value, total, *_, **__):
        done.append((value, total))
        management.interrupt_current_processing()

    monkeypatch.setattr("comfy.utils.PROGRESS_BAR_HOOK", cancel)
    with pytest.raises(management.InterruptProcessingException):
        host.call(node, image=image.repeat(3, 1, 1, 1), key=key)
    assert done == [(1, 3)]


def test_marked_twice_with_two_keys_each_reads(host, key):
    other = host.call("GROWKey", key_name="other", message="studio")
    twice = mark(host, mark(host, as_image(rocket(512, 512)), key), other)
    assert (read(host, twice, key), read(host, twice, other)) == ([MESSAGE], ["studio"])


@pytest.mark.parametrize(("scale", "expected"), [(1.0, {"later"}), (1.25, {MESSAGE, "later"})])
def test_marked_twice_with_one_key(host, key, scale, expected):
    """On the same grid the new message replaces the old. On another, the report lists both."""
    once = mark(host, as_image(rocket(512, 512)), key)
    once = host.call("ImageScaleBy", image=once, scale_by=scale, upscale_method="bicubic")
    twice = mark(host, once, host.call("GROWKey", message="later"))
    report = json.loads(host.call("GROWExtract", image=twice, key=key)[3][0])
    assert {match["message"] for match in report["matches"]} == expected
