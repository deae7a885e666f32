"""Lists of pictures and transparent files, through the host's own executor."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from grow_core import KeyStore
from harness.graph import Graph
from harness.pictures import rocket


@pytest.fixture
def graph(server):
    """With a key of this test's own as its first node, and no files left by earlier tests."""
    made = KeyStore(server.base / "user" / "__grow").add("lists", bytes(32))
    shutil.rmtree(server.base / "output" / "GROW_rescued", ignore_errors=True)
    graph = Graph()
    graph.key = graph.add("GROWKey", key_name="lists", message="ada")
    yield graph
    shutil.rmtree(made.folder)


def batch(server, graph, *pictures):
    loaded = [
        graph.add("LoadImage", image=server.upload(each, f"list-{n}.png")) for n, each in enumerate(pictures)
    ]
    while len(loaded) > 1:
        loaded[:2] = [graph.add("ImageBatch", image1=loaded[0], image2=loaded[1])]
    return loaded[0]


@pytest.mark.parametrize(("node", "settings"), [("GROWMarkImage", {}), ("GROWExtract", {"require": True})])
def test_every_picture_of_a_list_is_rescued_with_its_workflow(server, graph, node, settings):
    pictures = [rocket(), Image.new("RGB", (384, 384), "white"), rocket().rotate(180)]
    listed = graph.add("RebatchImages", images=batch(server, graph, *pictures), batch_size=1)
    stopping = graph.add(node, image=listed, key=graph.key, **settings)
    graph.add("SaveImage", images=stopping[4 if settings else 0])
    assert "and the 2 after it" in server.run(graph, check=False).message
    files = [Image.open(path) for path in sorted(server.base.glob("output/GROW_rescued/NOT_MARKED_*.png"))]
    assert np.array_equal(files, pictures)
    assert all(json.loads(file.text["prompt"]).keys() == graph.keys() for file in files)


def test_naming_files_by_their_message_writes_one_for_each_picture(server, graph):
    marked = graph.add(
        "GROWMarkImage", image=batch(server, graph, rocket(), rocket().rotate(180)), key=graph.key
    )
    extract = graph.add("GROWExtract", image=marked, key=graph.key, require=True)
    save = graph.add("SaveImage", images=extract[4], filename_prefix=extract[1])
    assert [file["filename"][:4] for file in server.run(graph).output(save)["images"]] == ["ada_"] * 2


def test_a_cut_out_from_load_image_is_saved_as_a_cut_out(server, graph):
    cut_out = rocket(512, 512)
    cut_out.putalpha(
        Image.radial_gradient("L").resize((512, 512)).point(lambda far: min(255, 8 * (190 - far)))
    )
    loaded = graph.add("LoadImage", image=server.upload(cut_out, "cut-out.png"))
    marked = graph.add("GROWMarkImage", image=loaded, mask=loaded[1], key=graph.key)
    save = graph.add(
        "SaveImage", images=graph.add("GROWExtract", image=marked, key=graph.key, require=True)[4]
    )
    (file,) = server.pictures(server.run(graph), save)
    assert np.array_equal(file.getchannel("A"), cut_out.getchannel("A"))


def test_recipients_get_a_copy_each_that_names_no_one_else(server, graph):
    names = graph.add("PrimitiveStringMultiline", value="Acme Ltd\nGlobex")
    model = graph.add("StandInCheckpoint", image=batch(server, graph, rocket(384, 384)), latent_format="Flux")
    text = graph.add("StandInConditioning")
    latent = graph.add("VAEEncode", vae=model[2], pixels=batch(server, graph, rocket(384, 384)))
    drawn = graph.add(
        "KSampler", model=model, positive=text, negative=text, latent_image=latent, seed=77, steps=2
    )
    images = graph.add("VAEDecode", samples=drawn, vae=model[2])
    saver = graph.add("GROWSaveImage", images=images, key=graph.key, recipients=names)
    files = server.pictures(server.run(graph), saver)
    assert [file.text for file in files] == [{}, {}]
    key = KeyStore(server.base / "user" / "__grow").load("lists")
    assert [(key.ledger.find(each.word).text, each.name, each.seed) for each in key.record.page()] == [
        ("Globex", "ComfyUI_Globex_00001_.png", 77),
        ("Acme Ltd", "ComfyUI_Acme_Ltd_00001_.png", 77),
    ]
