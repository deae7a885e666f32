import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from harness.graph import Graph
from harness.pictures import astronaut


def sampling_graph(server, real_vae=False, **settings):
    graph = Graph()
    image = graph.add("LoadImage", image=server.upload(astronaut(), "astronaut.png"))
    vae = graph.add("VAELoader", vae_name="sd15.safetensors") if real_vae else graph.add("StandInVAE")
    checkpoint = graph.add("StandInCheckpoint", image=image, vae=vae)
    text = graph.add("CLIPTextEncode", clip=checkpoint[1], text="")
    empty = graph.add("EmptyLatentImage", width=256, height=256)
    latent = graph.add(
        "KSampler", model=checkpoint, positive=text, negative=text, latent_image=empty, **settings
    )
    return graph, graph.add("SaveImage", images=graph.add("VAEDecode", samples=latent, vae=vae))


def test_the_stand_in_paints_its_picture_through_the_real_vae(server):
    graph, save = sampling_graph(server, real_vae=True, steps=4)
    (picture,) = server.pictures(server.run(graph), save)
    assert peak_signal_noise_ratio(np.array(astronaut()), np.array(picture)) > 22


def test_a_failure_is_reported_with_its_inputs(server):
    graph = Graph()
    failing = graph.add("AlwaysFails", value=graph.add("PrimitiveString", value="evidence"))
    result = server.run(graph, check=False)
    assert result.error["node_id"] == failing.id
    assert result.error["current_inputs"] == {"value": ["evidence"]}
    with pytest.raises(RuntimeError, match="always fails"):
        server.run(graph)


def test_a_graph_refused_in_part_is_an_error(server):
    graph, _ = sampling_graph(server, steps=1)
    graph.add("SaveImage")
    assert "required_input_missing" in server.run(graph, check=False).message


def test_a_run_can_be_interrupted(server):
    since = len(server.log)
    prompt_id = server.queue(sampling_graph(server, steps=10000)[0])
    server.wait_for_log("/10000", since)
    server.interrupt()
    assert server.wait(prompt_id).interrupted
