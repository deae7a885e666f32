"""GROW Mark Image, GROW Extract and GROW Stress Test."""

import json
from pathlib import Path

import numpy as np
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


@pytest.fixture
def rescued(host, tmp_path, monkeypatch):
    """Lists the rescued pictures."""
    monkeypatch.setattr("folder_paths.output_directory", str(tmp_path / "output"))
    return lambda: [as_image(Image.open(path)) for path in sorted(tmp_path.glob("output/*/NOT_MARKED*"))]


def saved(host, image):
    """What the stock Save Image writes."""
    import folder_paths

    (file,) = host.execute("SaveImage", images=image)["ui"]["images"]
    return np.array(Image.open(Path(folder_paths.get_output_directory(), file["filename"])), int)


def window(image):
    """A MASK that leaves a soft-edged band of the picture showing."""
    hidden = (torch.linspace(-1, 1, image.shape[2]).abs() * 8 - 6).clamp(0, 1)
    return 1 - ((1 - hidden) * 255).round().expand(1, image.shape[1], -1) / 255


def test_extract_answers_for_each_picture_and_passes_the_batch_on(host, key, image):
    batch = torch.cat([image, mark(host, image, key)])
    output = host.execute("GROWExtract", image=batch, key=key)
    found, messages, p_values, reports, each, passed = output.args
    assert (found, messages) == ([False, True], ["", MESSAGE])
    assert p_values[0] > 1e-6 >= p_values[1]
    assert [json.loads(report)["verdict"] for report in reports] == ["not found", "marked"]
    assert json.dumps(output.ui["grow_readings"]) == f"[{', '.join(reports)}]"
    assert passed is batch
    assert [one.shape for one in each] == [image.shape] * 2
    assert torch.equal(torch.cat(each), batch)


def test_extract_stays_with_its_key_and_tells_of_another(host, key, image):
    other = host.call("GROWKey", key_name="other", message="theirs")
    found, messages, _, (report,), *_ = host.call("GROWExtract", image=mark(host, image, other), key=key)
    assert (found, messages) == ([False], [""])
    assert [(match["key"], match["message"]) for match in json.loads(report)["other_matches"]] == [
        ("other", "theirs")
    ]


def test_extract_stops_when_the_run_is_cancelled(host, key, image, monkeypatch):
    """In the middle of the search of its only picture."""
    import comfy.model_management as management

    search, steps = host.module("grow_core.detect.search"), []

    def cancel(*_):
        steps.append(1)
        management.interrupt_current_processing()
        return []

    monkeypatch.setattr(search, "search_windows", cancel)
    with pytest.raises(management.InterruptProcessingException):
        host.call("GROWExtract", image=image, key=key)
    assert steps == [1]


def test_require_names_the_unmarked_picture_and_keeps_the_render(host, key, image, refused, rescued):
    marked = mark(host, image, key)
    assert host.call("GROWExtract", image=marked, key=key, require=True)[0] == [True]
    with refused("Picture 1 of 2: The mark was not found.*NOT_MARKED_00001_.png and the 1 after it"):
        host.call("GROWExtract", image=torch.cat([image, marked]), key=key, require=True)
    assert torch.equal(torch.cat(rescued()), torch.cat([image, marked]))


def test_a_picture_too_plain_is_refused_and_kept(host, key, image, refused, rescued):
    with refused("Picture 2 of 2: .*not marked"):
        mark(host, torch.cat([image, torch.ones_like(image)]), key)
    assert torch.equal(rescued()[0], image)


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


BAD = [(as_image(rocket(16, 16)), "too small"), (torch.full((1, 384, 384, 3), torch.nan), "NaN")]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("picture", "reason"), BAD)
def test_a_bad_picture_is_a_result_when_checked_and_an_error_when_marked(host, key, refused, picture, reason):
    (reading,) = host.execute("GROWExtract", image=picture, key=key).ui["grow_readings"]
    assert (reading["found"], reason in reading["advice"]) == (False, True)
    assert reason in said(host.execute("GROWStressTest", image=picture, key=key).ui["grow_status"], "warning")
    with refused(reason):
        mark(host, picture, key)
    with refused(reason):
        host.call("GROWExtract", image=picture, key=key, require=True)


@pytest.mark.parametrize("node", ["GROWMarkImage", "GROWExtract", "GROWStressTest"])
def test_an_empty_batch_gets_a_clear_message(host, key, refused, node):
    with refused("batch of pictures"):
        host.call(node, image=torch.zeros(0, 384, 384, 3), key=key)


def test_a_blank_picture_is_called_blank(host, key, image):
    readings = host.execute("GROWExtract", image=torch.cat([0 * image, image]), key=key).ui["grow_readings"]
    assert ["arrived blank" in reading["advice"] for reading in readings] == [True, False]


def test_an_unmarked_picture_does_not_stop_a_stress_test(host, key, image):
    batch = torch.cat([image, mark(host, image, key)])
    sheets, reports = host.call("GROWStressTest", image=batch, key=key, suite="light")
    assert len(sheets) == 2
    assert [json.loads(report)[0]["result"] for report in reports] == ["not tested", "message read"]


def test_a_stress_test_can_mark_a_copy_and_records_nothing(host, keys, key, image):
    output = host.execute("GROWStressTest", image=image, key=key, suite="light", mark_strength=1.0)
    assert {trial["result"] for trial in json.loads(output.args[1][0])} == {"message read"}
    assert keys.load("default").record.count() == 0


def test_require_asks_for_the_keys_message_if_it_has_one(host, key, image, refused):
    marked = mark(host, image, key)
    assert host.call("GROWExtract", image=marked, key=host.call("GROWKey"), require=True)[1] == [MESSAGE]
    with refused(f"asks for the message “client B”.*another message of the key .*, “{MESSAGE}”"):
        host.call("GROWExtract", image=marked, key=host.call("GROWKey", message="client B"), require=True)
    with refused("asks for a mark.*not found"):
        host.call("GROWExtract", image=image, key=host.call("GROWKey"), require=True)


def test_a_missing_key_loses_no_picture(host, no_keys, image, refused, rescued):
    with refused("no key"):
        host.call("GROWExtract", image=image, key=host.call("GROWKey"), require=True)
    assert torch.equal(rescued()[0], image)


def test_a_mark_that_is_mostly_hidden_passes_no_node_as_marked(host, key, image, refused):
    marked, mask = mark(host, image, key), torch.ones(1, 384, 384)
    mask[:, 200:260, 160:220] = 0
    for inputs in ({"image": marked, "mask": mask}, {"image": torch.cat([marked, 1 - mask[..., None]], 3)}):
        with refused("transparent"):
            host.call("GROWExtract", key=key, require=True, **inputs)
        with refused("transparent"):
            host.call("GROWMarkImage", key=key, **inputs)
        assert "Not tested" in said(
            host.execute("GROWStressTest", key=key, **inputs).ui["grow_status"], "warning"
        )


@pytest.mark.parametrize(("strength", "dtype"), [(1, torch.float32), (1, torch.float16), (0, torch.float16)])
def test_a_mask_becomes_the_saved_files_alpha(host, key, image, strength, dtype):
    mask = window(image)
    file = saved(host, mark(host, image.to(dtype), key, mask=mask.to(dtype), strength=strength))
    assert np.array_equal(file[..., 3], (255 - 255 * mask[0]).round())
    assert abs((file[..., :3] - saved(host, image)).mean()) < 0.05


def test_a_mask_may_be_opaque_or_smaller_but_not_of_another_shape(host, key, image, refused):
    def passed(mask):
        return mark(host, image[:, :300], key, mask=mask, strength=0)

    assert passed(torch.zeros(1, 64, 64)).shape[3] == 3
    assert passed(window(image[:, :150, :192]))[0, 0, [0, 192], 3].tolist() == [0, 1]
    with refused("does not fit.*kept as"):
        passed(window(image))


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


def test_a_message_of_another_of_the_users_keys_is_replaced_too(host, key):
    other = host.call("GROWKey", key_name="other", message="studio")
    output = host.execute("GROWMarkImage", image=mark(host, as_image(rocket(512, 512)), key), key=other)
    assert (read(host, output.args[0], key), read(host, output.args[0], other)) == ([None], ["studio"])
    assert f"“{MESSAGE}”, of the key 'default' was taken out" in said(output.ui["grow_status"], "ok")


def test_marking_again_replaces_the_message_and_says_so(host, key, image):
    output = host.execute(
        "GROWMarkImage", image=mark(host, image, key).flip(2), key=host.call("GROWKey", message="B")
    )
    assert read(host, output.args[0], key) == ["B"]
    assert "taken out" in said(output.ui["grow_status"], "ok")
