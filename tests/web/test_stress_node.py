import json
import shutil

import pytest
import skimage.data
from PIL import Image

from grow_core import KeyStore
from harness.graph import Graph


@pytest.fixture(scope="module")
def picture(server):
    key = KeyStore(server.base / "user" / "__grow").create("stress")
    yield server.upload(Image.fromarray(skimage.data.coffee()), "stress.png")
    shutil.rmtree(key.folder)


def marked_graph(picture, count=1):
    """Returns the graph, the unmarked picture, and the inputs that a stress test needs."""
    graph = Graph()
    key = graph.add("GROWKey", key_name="stress", message="@ada")
    original = graph.add("LoadImage", image=picture)
    marked = graph.add("GROWMarkImage", image=original, key=key, strength=1.5)
    return graph, original, {"image": graph.add("RepeatImageBatch", image=marked, amount=count), "key": key}


def test_each_picture_gets_a_sheet_and_a_report(server, picture):
    graph, _, inputs = marked_graph(picture, 2)
    test = graph.add("GROWStressTest", **inputs, suite="light")
    sheets, reports = graph.add("PreviewImage", images=test), graph.add("PreviewAny", source=test[1])
    result = server.run(graph)
    assert len(server.pictures(result, sheets)) == 2
    firsts = [json.loads(report)[0] for report in result.output(reports)["text"]]
    assert [(first["edit"], first["result"]) for first in firsts] == [("unedited", "message read")] * 2
    assert result.output(test)["grow_status"][1]["text"].startswith("Picture 2 of 2: The message survived")


def test_too_few_originals_are_refused(server, picture):
    graph, original, inputs = marked_graph(picture, 2)
    graph.add("GROWStressTest", **inputs, original=original)
    assert "Give one for each" in server.run(graph, check=False).message


def test_it_can_be_cancelled(server, picture):
    graph, _, inputs = marked_graph(picture, 40)
    test = graph.add("GROWStressTest", **inputs, suite="all")
    prompt_id = server.queue(graph)
    with pytest.raises(TimeoutError):  # a thousand reads, so it is under way and far from done
        server.wait(prompt_id, timeout=3)
    server.interrupt()
    result = server.wait(prompt_id)
    assert result.interrupted
    assert test.id not in result.history["outputs"]
