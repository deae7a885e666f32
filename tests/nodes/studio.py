"""A stand-in checkpoint and a key in the in-process host, with the few steps that most tests share."""

import torch

from harness.pictures import as_image, rocket

MESSAGE = "@ada_paint"


class Studio:
    def __init__(self, host, family="Flux", size=(384, 384), image=None, **model):
        self.host = host
        self.image = as_image(rocket(*size)) if image is None else image
        self.model, _, self.vae = host.call(
            "StandInCheckpoint", image=self.image, latent_format=family, **model
        )
        self.key = host.call("GROWKey", message=MESSAGE)
        self.text = host.call("StandInConditioning")
        self.empty = {"samples": torch.zeros_like(self.model.model.centre)}
        self.status = []

    def inputs(self, **changes):
        usual = {"model": self.model, "positive": self.text, "negative": self.text, "steps": 4}
        return {**usual, "latent_image": self.empty, "scheduler": "normal", **changes}

    def stock(self, node="KSampler", **changes):
        return self.host.call(node, **self.inputs(**changes))

    def guided(self, **changes):
        """GROW Guided KSampler's latent. What it said is left in `status`."""
        output = self.host.execute("GROWGuidedKSampler", **self.inputs(**{"key": self.key, **changes}))
        self.status = output.ui["grow_status"]
        return output.args[0]

    def patched(self, **changes):
        return self.host.call("GROWModelPatch", **{"model": self.model, "key": self.key, **changes})

    def encode(self, image=None):
        return self.host.call("VAEEncode", vae=self.vae, pixels=self.image if image is None else image)

    def decode(self, latent):
        return self.host.call("VAEDecode", vae=self.vae, samples=latent)

    def read(self, latent, key=None):
        """Each picture's message, read from its 8-bit pixels; None if it has none."""
        return read(self.host, (self.decode(latent) * 255).round() / 255, key or self.key)

    def margins(self, latent):
        family = self.host.module("nodes.wrapper").family_of(self.model)
        samples = self.model.model.process_latent_in(latent["samples"].float())
        return self.host.module("grow_core").measure(samples, self.key.peek(), family)

    def marked(self, latent):
        return all(margin.marked for margin in self.margins(latent))


def read(host, image, key):
    return [each["message"] for each in host.execute("GROWExtract", image=image, key=key).ui["grow_readings"]]


def distance(one, other):
    return float((one["samples"] - other["samples"]).square().mean().sqrt())


def said(notices, level):
    return " ".join(notice["text"] for notice in notices if notice["level"] == level)
