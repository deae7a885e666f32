"""A stand-in checkpoint and a key in the in-process host, with the few steps that most tests share."""

from functools import cache

import torch

from harness.pictures import as_image, rocket

MESSAGE = "@ada_paint"
PIXELS = "ChromaRadiance"  # its VAE is the host's real one, and costs nothing
REAL = {"sd15": "SD15", "sdxl": "SDXL", "taef2": "Flux2"}


@cache
def vae_for(host, family):
    """One for all tests, since each is profiled once: real if `family` is in REAL, and otherwise linear."""
    if family == "taef2":
        return host.call("Taef2Loader")
    if family in REAL:
        return host.call("VAELoader", vae_name=f"{family}.safetensors")
    return host.call("StandInVAE", latent_format=family)


class Studio:
    def __init__(self, host, family=PIXELS, size=(384, 384), image=None, vae=None, **model):
        self.host = host
        self.image = as_image(rocket(*size)) if image is None else image
        self.model, _, self.vae = host.call(
            "StandInCheckpoint",
            image=self.image,
            latent_format=REAL.get(family, family),
            vae=vae or vae_for(host, family),
            **model,
        )
        self.key = host.call("GROWKey", message=MESSAGE)
        self.text = self.prompt = host.call("StandInConditioning")
        self.empty = {"samples": torch.zeros_like(self.model.model.centre)}
        self.status = []

    def with_painter(self, name):
        """A trained denoiser in the stand-in's place, prompted with the picture's colours."""
        self.model = self.host.call("PainterLoader", name=name)
        self.prompt = self.host.call("PainterPrompt", image=self.image)
        return self

    def inputs(self, **changes):
        usual = {"model": self.model, "positive": self.prompt, "negative": self.text, "steps": 4}
        return {**usual, "latent_image": self.empty, "scheduler": "normal", **changes}

    def stock(self, node="KSampler", **changes):
        return self.host.call(node, **self.inputs(**changes))

    def guided(self, **changes):
        """GROW Guided KSampler's latent. What it said is left in `status`."""
        inputs = self.inputs(**{"key": self.key, "vae": self.vae, **changes})
        output = self.host.execute("GROWGuidedKSampler", **inputs)
        self.status = output.ui["grow_status"]
        return output.args[0]

    def patched(self, **changes):
        inputs = {"model": self.model, "key": self.key, "vae": self.vae, **changes}
        return self.host.call("GROWModelPatch", **inputs)

    def encode(self, image=None):
        return self.host.call("VAEEncode", vae=self.vae, pixels=self.image if image is None else image)

    def decode(self, latent):
        return self.host.call("VAEDecode", vae=self.vae, samples=latent)

    def saved(self, latent):
        """As Save Image would leave it."""
        return (self.decode(latent) * 255).floor() / 255

    def read(self, latent, key=None):
        """Each picture's message, read from its 8-bit pixels; None if it has none."""
        return read(self.host, self.saved(latent), key or self.key)


def read(host, image, key):
    return [each["message"] for each in host.execute("GROWExtract", image=image, key=key).ui["grow_readings"]]


def z_score(host, image, key):
    """The payload's, even where it is too faint to read, or has no pilot."""
    view = host.module("grow_core.embed.pixel_writer").PixelWriter(image[0].movedim(2, 0), image.device).view
    return float(host.module("grow_core.embed.writer").measure(view, key.peek()).z_score)


def distance(one, other):
    return float((one["samples"] - other["samples"]).square().mean().sqrt())


def said(notices, level):
    return " ".join(notice["text"] for notice in notices if notice["level"] == level)
