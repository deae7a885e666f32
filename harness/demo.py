"""`make demo`: sample a marked picture on a real server, maltreat it, and read it back."""

import os
import sys
import tempfile
from pathlib import Path
from random import Random

import torch

from grow_core.stress import edits

from . import layout
from .graph import Graph
from .install import ROOT
from .pictures import astronaut
from .server import Server

MESSAGE = "@ada_paint"
PROMPT = "a lighthouse on a rocky coast at sunset, oil painting"
OUT = ROOT / "out"
# Ever harder: the share of each side kept, degrees turned, scale, and JPEG quality.
LADDER = [(0.95, 3, 0.9, 90), (0.9, 5, 0.8, 80), (0.85, 7, 0.7, 70), (0.8, 10, 0.6, 60), (0.7, 15, 0.5, 40)]


def main():
    checkpoint = os.environ.get("CHECKPOINT")
    if checkpoint and not Path(checkpoint).is_file():
        sys.exit(f"There is no checkpoint at {checkpoint}.")
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as base:
        if checkpoint:
            layout.link(Path(base, "models", "checkpoints", Path(checkpoint).name), Path(checkpoint))
        print("Starting ComfyUI on loopback, with a key made for this demo alone.")
        with Server(base, cpu=not (checkpoint and _has_gpu())) as server:
            marked = sample(server, checkpoint)
            print(f"\n{'Unmarked':52}{verdict(read(server, OUT / 'unmarked.png'))}")
            survived = maltreat(server, marked)
    print(f"\nThe pictures are in {OUT}: marked.png, unmarked.png{', posted.jpg' if survived else ''}.")
    if not survived:
        sys.exit("The mark survived none of the edits.")
    print(f"Verdict on posted.jpg: {verdict(survived)}")


def sample(server, checkpoint):
    """Saves the same run with the mark and without it, and returns the marked picture."""
    graph = Graph()
    model = _real_model(graph, checkpoint) if checkpoint else _stand_in(graph, server)
    size = 768 if checkpoint else 512  # 768 is within reach of both SD and SDXL
    inputs = {
        "model": model,
        "positive": graph.add("CLIPTextEncode", clip=model[1], text=PROMPT if checkpoint else ""),
        "negative": graph.add("CLIPTextEncode", clip=model[1], text=""),
        "latent_image": graph.add("EmptyLatentImage", width=size, height=size),
    }
    guided = graph.add(
        "GROWGuidedKSampler", key=graph.add("GROWKey", message=MESSAGE), vae=model[2], **inputs
    )
    saves = {
        name: graph.add("SaveImage", images=graph.add("VAEDecode", samples=latent, vae=model[2]))
        for name, latent in (("marked.png", guided), ("unmarked.png", graph.add("KSampler", **inputs)))
    }
    print(f"Sampling at {size}×{size} with the message {MESSAGE}, and once more without a mark.")
    result = server.run(graph, check=False, timeout=4 * 3600)
    if result.error:
        sys.exit(f"ComfyUI could not sample: {result.message}")
    print(result.output(guided)["grow_status"][-1]["text"])
    for name, save in saves.items():
        (OUT / name).write_bytes(server.files(result, save)[0])
    return server.pictures(result, saves["marked.png"])[0]


def maltreat(server, picture):
    """Climbs the ladder until the message is lost. Keeps the last copy that read, and gives its reading."""
    print(f"{'Marked':52}{verdict(read(server, OUT / 'marked.png'))}")
    survived, attempt = None, server.base / "posted.jpg"
    (OUT / attempt.name).unlink(missing_ok=True)
    for share, degrees, scale, quality in LADDER:
        cropped = edits.crop(edits.straighten(picture, degrees), Random(0), share, share)
        edits.resize(cropped, scale).save(attempt, quality=quality)
        reading = read(server, attempt)
        edit = f"Turned {degrees}°, cropped to {share:.0%}, scaled {scale}, JPEG {quality}"
        print(f"{edit:52}{verdict(reading)}")
        if reading["message"] != MESSAGE:
            break
        survived = reading
        (OUT / attempt.name).write_bytes(attempt.read_bytes())
    return survived


def read(server, path):
    graph = Graph()
    image = graph.add("LoadImage", image=server.upload(path.read_bytes(), path.name))
    extract = graph.add("GROWExtract", image=image, key=graph.add("GROWKey"))
    return server.run(graph).output(extract)["grow_readings"][0]


def verdict(reading):
    if not reading["found"]:
        return reading["verdict"]
    text = "" if reading["message"] is None else f' "{reading["message"]}"'
    return f"{reading['verdict']}{text}, p ≤ {reading['p_value']:.0e} ({reading['matches'][0]['geometry']})"


def _real_model(graph, checkpoint):
    return graph.add("CheckpointLoaderSimple", ckpt_name=Path(checkpoint).name)


def _stand_in(graph, server):
    print(
        "No CHECKPOINT was given, so a stand-in denoiser repaints NASA's public-domain portrait of "
        "Eileen Collins.\nThe sampler, the SD VAE and the server are real."
    )
    image = graph.add("LoadImage", image=server.upload(astronaut(512, 512), "portrait.png"))
    return graph.add(
        "StandInCheckpoint", image=image, vae=graph.add("VAELoader", vae_name="sd15.safetensors")
    )


def _has_gpu():
    return torch.cuda.is_available() or torch.backends.mps.is_available()


if __name__ == "__main__":
    main()
