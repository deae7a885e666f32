"""`make demo`: sample a marked picture on a real server, maltreat it, and read it back."""

import os
import sys
import tempfile
from pathlib import Path
from random import Random

import torch
from PIL import Image

from grow_core.stress import edits

from . import layout
from .graph import Graph
from .install import ROOT
from .pictures import astronaut
from .server import Server

MESSAGE = "@ada_paint"
PROMPT = "a lighthouse on a rocky coast at sunset, oil painting"
DENOISE = 0.3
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
            edit = f"Repainted by img2img, denoise {DENOISE}"
            print(f"{edit:52}{verdict(read(server, OUT / 'repainted.png'))}")
    print(f"\nThe pictures are in {OUT}. side-by-side.png has the unmarked one on the left.")
    if not survived:
        sys.exit("The mark survived none of the edits.")
    print(f"Verdict on posted.jpg: {verdict(survived)}")


def sample(server, checkpoint):
    """Saves one run with the mark, without it, and repainted by img2img. Returns the marked picture."""
    graph = Graph()
    inputs, vae = _real_model(graph, checkpoint) if checkpoint else _our_model(graph, server)
    size = 768 if checkpoint else 512  # 768 is within reach of both SD and SDXL
    inputs["latent_image"] = graph.add("EmptyLatentImage", width=size, height=size)
    guided = graph.add("GROWGuidedKSampler", key=graph.add("GROWKey", message=MESSAGE), vae=vae, **inputs)
    marked, unmarked = (
        graph.add("VAEDecode", samples=each, vae=vae) for each in (guided, graph.add("KSampler", **inputs))
    )
    again = inputs | {
        "latent_image": graph.add("VAEEncode", pixels=marked, vae=vae),
        "denoise": DENOISE,
        "seed": 1,
    }
    repainted = graph.add("VAEDecode", samples=graph.add("KSampler", **again), vae=vae)
    pictures = {"marked.png": marked, "unmarked.png": unmarked, "repainted.png": repainted}
    saves = {name: graph.add("SaveImage", images=image) for name, image in pictures.items()}
    print(f"Sampling at {size}×{size} with the message {MESSAGE} and without. On a CPU this takes minutes.")
    result = server.run(graph, check=False, timeout=4 * 3600)
    if result.error:
        sys.exit(f"ComfyUI could not sample: {result.message}")
    print(result.output(guided)["grow_status"][-1]["text"])
    for name, save in saves.items():
        (OUT / name).write_bytes(server.files(result, save)[0])
    both = Image.new("RGB", (2 * size, size))
    for index, name in enumerate(("unmarked.png", "marked.png")):
        both.paste(Image.open(OUT / name), (index * size, 0))
    both.save(OUT / "side-by-side.png")
    return Image.open(OUT / "marked.png")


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
    model = graph.add("CheckpointLoaderSimple", ckpt_name=Path(checkpoint).name)
    positive, negative = (graph.add("CLIPTextEncode", clip=model[1], text=text) for text in (PROMPT, ""))
    return {"model": model, "positive": positive, "negative": negative}, model[2]


def _our_model(graph, server):
    print(
        "No CHECKPOINT was given, so our own small denoiser paints from a photograph's colours, on SD's VAE."
    )
    image = graph.add("LoadImage", image=server.upload(astronaut(512, 512), "portrait.png"))
    inputs = {
        "model": graph.add("PainterLoader", name="sd15"),
        "positive": graph.add("PainterPrompt", image=image),
        "negative": graph.add("StandInConditioning"),
        "cfg": 1,
    }
    return inputs, graph.add("VAELoader", vae_name="sd15.safetensors")


def _has_gpu():
    return torch.cuda.is_available() or torch.backends.mps.is_available()


if __name__ == "__main__":
    main()
