"""What GROW Save Image depends on in the host's executor: the graph that other nodes save, and the cache."""

import hashlib
import json
import shutil

import pytest

from grow_core import KeyStore
from harness.graph import Graph
from harness.pictures import rocket


@pytest.fixture
def graph(server, request):
    """With a key and a picture of the test's own, so that nothing comes from the host's cache."""
    secret = hashlib.sha256(request.node.name.encode()).digest()
    made = KeyStore(server.base / "user" / "__grow").add("saving", secret)
    graph = Graph()
    graph.key = graph.add("GROWKey", key_name="saving", message="ada")
    graph.image = graph.add(
        "LoadImage", image=server.upload(rocket(384, 384 + secret[0] % 64), "ada portrait.png")
    )
    yield graph
    shutil.rmtree(made.folder)


@pytest.mark.parametrize("wired", [False, True])
def test_no_file_of_a_run_lists_its_recipients(server, graph, wired):
    names = "Acme Ltd\nGlobex"
    given = graph.add("PrimitiveStringMultiline", value=names) if wired else names
    theirs = graph.add("GROWSaveImage", images=graph.image, key=graph.key, recipients=given)
    savers = [graph.add("GROWSaveImage", images=graph.image, key=graph.key)]
    savers += [graph.add(kind, images=graph.image) for kind in ("SaveImage", "PreviewImage")]
    workflow = {"nodes": [{"id": 1, "type": "GROWSaveImage", "widgets_values": ["a", "PNG", "", names]}]}
    prompt = {id: server._with_defaults(node) for id, node in graph.items()}
    request = {"prompt": prompt, "extra_data": {"extra_pnginfo": {"workflow": workflow}}}
    result = server.wait(server.post("/prompt", json=request).json()["prompt_id"])
    assert [file.text for file in server.pictures(result, theirs)] == [{}, {}], result.message
    for (file,) in (server.pictures(result, saver) for saver in savers):
        saved = json.loads(file.text["prompt"])
        assert saved.keys() == graph.keys() and saved[graph.key.id]["inputs"]["message"] == "ada"
        assert saved[graph.image.id]["inputs"]["image"] == "ada portrait.png"
        assert "GROWSaveImage" in file.text["workflow"] and "Acme" not in str(file.text)
    assert "Acme" in json.dumps(result.history["prompt"][2])  # so that it can be queued again


def test_files_that_were_moved_away_are_saved_again(server, graph):
    saver = graph.add("GROWSaveImage", images=graph.image, key=graph.key, filename_prefix="moved/a")
    for _ in range(2):
        server.run(graph)
    (file,) = (server.base / "output" / "moved").iterdir()
    file.unlink()
    assert len(server.pictures(server.run(graph), saver)) == 1
