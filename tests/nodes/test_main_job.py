"""On a real server and a trained denoiser, a grown mark outlasts img2img and a thumbnail."""

import pytest
from PIL import Image

from benchmarks.marking import fill_ledger
from grow_core import KeyStore, read_picture
from grow_core.signal.pixels import to_pixels
from grow_core.stress.edits import jpeg
from harness.graph import Graph
from harness.pictures import astronaut
from harness.stand_in import painters, taef2

SIDE = 768


@pytest.mark.skipif(not (taef2.present() and painters.present()), reason="The weights are not here")
def test_the_message_reads_after_a_repaint_and_from_a_thumbnail(server):
    key = KeyStore(server.base / "user" / "__grow").add("painter", bytes(range(32)))
    fill_ledger(key, [f"@{number}" for number in range(999)])
    graph = Graph()
    vae, prompt = (
        graph.add("Taef2Loader"),
        graph.add("LoadImage", image=server.upload(astronaut(), "prompt.png")),
    )
    inputs = {
        "model": graph.add("PainterLoader", name="taef2"),
        "positive": graph.add("PainterPrompt", image=prompt),
        "negative": graph.add("StandInConditioning"),
        "cfg": 1,
    }
    empty = graph.add("EmptyFlux2LatentImage", width=SIDE, height=SIDE)
    mine = graph.add("GROWKey", key_name="painter", message="@ada_paint")
    guided = graph.add("GROWGuidedKSampler", key=mine, vae=vae, latent_image=empty, **inputs)
    first = graph.add("VAEDecode", samples=guided, vae=vae)
    encoded = graph.add("VAEEncode", pixels=first, vae=vae)
    again = graph.add("KSampler", latent_image=encoded, denoise=0.4, seed=1, **inputs)
    saves = [
        graph.add("SaveImage", images=each)
        for each in (first, graph.add("VAEDecode", samples=again, vae=vae))
    ]
    result = server.run(graph, timeout=900)

    picture, repainted = (server.pictures(result, save)[0] for save in saves)
    for copy in (repainted, jpeg(picture.resize((150, 150), Image.Resampling.LANCZOS), 80)):
        assert read_picture(to_pixels(copy), key, works=False).messages == ["@ada_paint"]
