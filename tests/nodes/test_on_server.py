"""The nodes on a real server: files, history, logs and the host's cache."""

import base64
import hashlib
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from grow_core import KeyStore, make_mark, mark_picture
from grow_core.signal.pixels import to_pixels
from grow_core.stress import edits
from harness.graph import Graph
from harness.pictures import rocket
from harness.stand_in import taef2
from tests.nodes.studio import PIXELS

MESSAGE = "@ada_paint"
LONG = "© 2027 Åda Painter. All rights reserved."


@pytest.fixture
def store(server):
    return KeyStore(server.base / "user" / "__grow")


@pytest.fixture
def secret(request):
    return hashlib.sha256(request.node.name.encode()).digest()


@pytest.fixture
def key(store, secret):
    """A key of this test's own, since the server is shared."""
    made = store.add("nodes-test", secret)
    yield made
    shutil.rmtree(store.root / "nodes-test")


def sampling_graph(server, message=MESSAGE, taef2=False, side=384):
    """GROW Key, GROW Guided KSampler, VAE Decode, Save Image."""
    graph = Graph()
    image = graph.add("LoadImage", image=server.upload(rocket(side, side), f"rocket-{side}.png"))
    family = (
        {"latent_format": "Flux2", "vae": graph.add("Taef2Loader")} if taef2 else {"latent_format": PIXELS}
    )
    checkpoint = graph.add("StandInCheckpoint", image=image, **family)
    text = graph.add("StandInConditioning")
    sampler = graph.add(
        "GROWGuidedKSampler",
        model=checkpoint,
        positive=text,
        negative=text,
        latent_image=graph.add(
            "VAEEncode", pixels=graph.add("EmptyImage", width=side, height=side), vae=checkpoint[2]
        ),
        key=graph.add("GROWKey", key_name="nodes-test", message=message),
        vae=checkpoint[2],
    )
    decoded = graph.add("VAEDecode", samples=sampler, vae=checkpoint[2])
    return graph, sampler, graph.add("SaveImage", images=decoded)


def reading_graph(server, file, name, **settings):
    graph = Graph()
    image = graph.add("LoadImage", image=server.upload(file, name))
    key = graph.add("GROWKey", key_name="nodes-test")
    return graph, graph.add("GROWExtract", image=image, key=key, **settings)


def read(server, file, name="posted.png"):
    graph, extract = reading_graph(server, file, name)
    return server.run(graph).output(extract)["grow_readings"]


def cached(result):
    return dict(result.history["status"]["messages"])["execution_cached"]["nodes"]


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def marked_rocket(key, message=MESSAGE):
    pixels = mark_picture(to_pixels(rocket(512, 384)), make_mark(key, message)).pixels
    return Image.fromarray((pixels * 255).round().byte().movedim(0, 2).numpy())


@pytest.mark.skipif(not taef2.present(), reason="TAEF2's weights are not here")
def test_a_picture_sampled_in_flux_2s_latent_reads_from_a_shrunk_and_cropped_jpeg(server, key):
    graph, sampler, save = sampling_graph(server, LONG, taef2=True, side=512)
    result = server.run(graph)
    assert [notice["level"] for notice in result.output(sampler)["grow_status"]] == ["ok"]
    posted = edits.resize(server.pictures(result, save)[0].crop((70, 30, 480, 440)), 0.7)
    (reading,) = read(server, encoded(posted, "JPEG", quality=75), "posted.jpg")
    assert (reading["message"], reading["p_value"] <= 1e-6) == (LONG, True)


@pytest.mark.parametrize(("strength", "words"), [(0.0, "Strength is 0"), (0.05, "NOT MARKED")])
def test_a_patch_warns_in_the_history_of_every_run_and_names_the_sampler(server, key, strength, words):
    graph, sampler, save = sampling_graph(server)
    inputs = graph[sampler.id]["inputs"]
    patch = graph.add(
        "GROWModelPatch",
        strength=strength,
        hold=False,
        **{name: inputs.pop(name) for name in ("model", "key", "vae")},
    )
    for seed in (1, 2):
        inputs |= {"model": patch[0], "seed": seed}
        graph[sampler.id] |= {"class_type": "KSampler", "_meta": {"title": "Second pass"}}
        result = server.run(graph)
        (notice,) = result.history["prompt"][3]["grow_notices"]
        assert (notice["level"], notice["node"], notice["patch"]) == ("warning", sampler.id, patch.id)
        assert notice["text"].startswith(f"Second pass (#{sampler.id}): {words}")
        assert words not in json.dumps(server.pictures(result, save)[0].text)


def spellings(secret):
    """The ways in which a part of the secret might be written out."""
    for part in (secret[:12], secret[1:13], secret[2:14], secret[-12:]):
        yield part
        for text in (part.hex(), part.hex().upper(), repr(part)[2:-1], str(list(part))[1:-1]):
            yield text.encode()
            yield json.dumps(text)[1:-1].encode()
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.b85encode):
            yield encode(part)
        yield base64.b32encode(part[:10])
    for order in ("big", "little"):
        yield str(int.from_bytes(secret, order)).encode()


def test_the_secret_reaches_no_png_history_error_report_or_log(server, store, key, secret):
    graph, sampler, save = sampling_graph(server)
    inputs = graph[sampler.id]["inputs"]
    graph.add("PreviewAny", source=inputs["key"])
    graph.add("GROWExtract", image=graph[save.id]["inputs"]["images"], key=inputs["key"])
    result = server.run(graph)
    seen = [*server.files(result, save), json.dumps(server.pictures(result, save)[0].text).encode()]

    patch = graph.add("GROWModelPatch", model=inputs["model"], key=inputs["key"], vae=inputs["vae"])
    failing = [Graph(graph) for _ in range(3)]
    failing[0].add("AlwaysFails", value=inputs["key"])
    failing[1].add("AlwaysFails", value=patch)
    failing[2].add("GROWExtract", image=failing[2].add("EmptyImage"), key=inputs["key"], require=True)
    reports = [server.run(each, check=False).error for each in failing]
    assert all(report["current_inputs"] for report in reports)

    seen += [json.dumps(reports).encode(), server.log.encode()]
    seen += [server.get(route).content for route in ("/history", "/object_info", "/internal/logs/raw")]
    seen += [server.get("/userdata", dir=folder, recurse="true").content for folder in (".", "../__grow")]
    assert any(spelling in store.key_file(key.name) for spelling in spellings(secret))
    assert [spelling for spelling in spellings(secret) if spelling in b"\n".join(seen)] == []


def test_a_rerun_is_cached_until_the_key_changes(server, store, key):
    graph, sampler, save = sampling_graph(server)
    server.run(graph)
    make_mark(key, "another message")
    assert sampler.id in cached(server.run(graph))

    shutil.rmtree(key.folder)
    store.add(key.name, bytes(range(32)))
    result = server.run(graph)
    assert sampler.id not in cached(result)
    assert read(server, server.files(result, save)[0])[0]["message"] == MESSAGE


def test_a_rerun_records_its_message_again_if_the_ledger_is_lost(server, key):
    graph, _, _ = sampling_graph(server, LONG)
    server.run(graph)
    (key.folder / "ledger.txt").unlink()
    server.run(graph)
    assert [key.ledger.find(word).text for word in key.ledger.words()] == [LONG]


def test_a_reading_follows_the_ledger(server, key):
    picture = marked_rocket(key, LONG)
    (key.folder / "ledger.txt").rename(key.folder / "aside")
    (before,) = read(server, picture)
    assert (before["verdict"], len(before["matches"][0]["fingerprint"])) == ("marked, message unreadable", 15)
    (key.folder / "aside").rename(key.folder / "ledger.txt")
    assert read(server, picture)[0]["message"] == LONG


def test_a_shared_workflows_missing_key_is_refused_when_queued(server):
    result = server.run(sampling_graph(server)[0], check=False)
    assert result.history == {}
    assert "A shared workflow names its author's key" in result.message


def test_a_key_name_and_message_may_come_from_other_nodes(server, key):
    graph, sampler, save = sampling_graph(server)
    graph[graph[sampler.id]["inputs"]["key"][0]]["inputs"] = {
        "key_name": graph.add("PrimitiveString", value=key.name)[0],
        "message": graph.add("PrimitiveString", value="linked")[0],
    }
    assert read(server, server.files(server.run(graph), save)[0])[0]["message"] == "linked"


@pytest.mark.parametrize("is_marked", [True, False])
def test_require_guards_save_image(server, key, is_marked):
    graph, extract = reading_graph(
        server, marked_rocket(key) if is_marked else rocket(), "a.png", require=True
    )
    graph.add("SaveImage", images=extract[4], filename_prefix=f"guarded-{is_marked}")
    result = server.run(graph, check=False)
    assert ("was not found" in result.message) != is_marked
    assert len(list((server.base / "output").glob(f"guarded-{is_marked}*"))) == is_marked


def test_later_nodes_get_one_value_for_each_picture(server, key):
    frames = encoded(marked_rocket(key), "PNG", save_all=True, append_images=[rocket(512, 384)])
    graph, extract = reading_graph(server, frames, "two.png")
    shown = graph.add("PreviewAny", source=extract[0])
    assert server.run(graph).output(shown)["text"] == ["True", "False"]


def oriented(picture, orientation):
    """A JPEG that shows `picture` once its EXIF orientation is applied."""
    stored, exif = picture.copy(), Image.Exif()
    stored.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)
    exif[274] = orientation
    return encoded(ImageOps.exif_transpose(stored), "JPEG", quality=90, exif=exif)


def test_files_through_load_image(server, key):
    picture = marked_rocket(key)
    alpha = picture.convert("RGBA")
    alpha.putalpha(200)
    files = {
        "progressive.JPG": encoded(picture, "JPEG", progressive=True),
        "cmyk.jpeg": encoded(picture.convert("CMYK"), "JPEG", quality=90),
        "palette.png": picture.quantize(256),
        "grey.png": picture.convert("L"),
        "alpha.PNG": alpha,
        "Åda 画.webp": picture,
        "posted.avif": picture,
        "scan.tiff": picture,
        "turned.png": edits.resize(picture, 0.8).rotate(90, expand=True),
        **{f"exif-{orientation}.jpg": oriented(picture, orientation) for orientation in range(1, 9)},
    }
    readings = {name: read(server, file, name)[0]["message"] for name, file in files.items()}
    assert readings == dict.fromkeys(files, MESSAGE)


def test_a_16_bit_grey_png_through_load_image(server, key):
    deep = Image.fromarray(np.array(marked_rocket(key).convert("L")).astype(np.uint16) * 257)
    (reading,) = read(server, deep)
    assert reading["message"] == MESSAGE or "16-bit" in reading["advice"]  # some hosts load it as white


def test_a_tiny_file_gets_a_clear_message(server, key):
    assert "too small" in read(server, rocket(20, 20), "icon.png")[0]["advice"]
