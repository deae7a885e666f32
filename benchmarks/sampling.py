"""Pictures that a trained denoiser paints, through ComfyUI's own samplers and a real VAE."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor

from grow_core import Mark

from .hosting import host, host_key, to_host
from .settings import SETTINGS
from .vaes import vae_for

USUAL: dict[str, Any] = {"steps": 20, "cfg": 1.0, "sampler_name": "euler", "scheduler": "simple"}
FORMATS = {"sd15": "SD15", "sdxl": "SDXL", "taef2": "Flux2"}


@dataclass(frozen=True)
class Painting:
    grown: Tensor  # (3, H, W) bytes, before the finish
    pixels: Tensor
    latent: dict[str, Tensor]
    notice: dict[str, Any]  # what the sampler said
    passes: int  # of the VAE


class _Grown(Exception):
    """Ends a run at its first decode."""


class HostVae:
    """A benchmark's VAE, as the host's nodes call one. It keeps what it decoded."""

    def __init__(self, name: str) -> None:
        from comfy import latent_formats

        self.vae, self.format = vae_for(name), getattr(latent_formats, FORMATS[name])()
        self.decoded: list[tuple[Tensor, Tensor]] = []
        self.stops = False

    def encode(self, pixels: Tensor) -> Tensor:
        return self.format.process_out(self.vae.encode(pixels.movedim(3, 1)))

    def decode(self, latent: Tensor) -> Tensor:
        self.decoded.append((latent, self.vae.decode(self.format.process_in(latent))))
        if self.stops:
            raise _Grown
        return self.decoded[-1][1].movedim(1, 3)

    def saved(self, latent: Tensor) -> Tensor:
        """Truncated, as Save Image does. The finish has decoded its own result already, but for rounding."""
        same = (
            pixels
            for each, pixels in self.decoded
            if each.shape == latent.shape and each.allclose(latent, atol=1e-5)
        )
        pixels = next(same, None)
        return (
            255 * (self.vae.decode(self.format.process_in(latent)) if pixels is None else pixels)[0]
        ).byte()


@cache
def _parts(name: str) -> tuple[Any, HostVae]:
    """No denoiser has been trained on SDXL's latent."""
    return host().call("PainterLoader", name=name) if name != "sdxl" else None, HostVae(name)


class Painter:
    """`picture` gives the prompt, of which the denoiser sees a few dozen colours a side, and the seed."""

    def __init__(self, setting: str, picture: Path, seed: int = 0, vae: str | None = None) -> None:
        self.name, self.source = vae or SETTINGS[setting].vae, to_host(SETTINGS[setting].load(picture))
        self.model, self.vae = _parts(self.name)
        scale, channels = (16, 128) if self.name == "taef2" else (8, 4)
        self.inputs: dict[str, Any] = USUAL | {
            "positive": host().call("PainterPrompt", image=self.source),
            "negative": host().call("StandInConditioning"),
            "latent_image": {
                "samples": torch.zeros(1, channels, *(side // scale for side in self.source.shape[1:3]))
            },
            "seed": Random(f"{picture.name}/{seed}").getrandbits(32),
        }

    def stand_in(self) -> None:
        """From now on it returns the picture itself, so nothing can grow."""
        latent = {"samples": self.vae.encode(self.source)}
        self.model = host().call("StandInModel", latent=latent, latent_format=FORMATS[self.name])
        self.inputs |= {"positive": self.inputs["negative"], "steps": 1}

    def latent(self, **changes: Any) -> dict[str, Tensor]:
        """From the stock KSampler."""
        return host().call("KSampler", model=self.model, **self.inputs | changes)

    def unguided(self, **changes: Any) -> Tensor:
        return self.vae.saved(self.latent(**changes)["samples"])

    def repainted(self, latent: dict[str, Tensor], denoise: float) -> Tensor:
        """By someone with another seed, and the same prompt."""
        return self.unguided(latent_image=latent, denoise=denoise, seed=self.inputs["seed"] + 1)

    def encoded(self, pixels: Tensor) -> dict[str, Tensor]:
        return {"samples": self.vae.encode(to_host(pixels))}

    def guided(self, mark: Mark, connected: bool = True, **changes: Any) -> Painting:
        before = self._prepare(mark)
        output = self._run(mark, self.vae if connected else None, changes)
        passes, latent = self.vae.vae.passes - before, output.args[0]
        pixels = self.vae.saved(latent["samples"])
        grown = self.vae.saved(self.vae.decoded[0][0]) if connected else self.grown(mark, **changes)
        return Painting(grown, pixels, latent, output.ui["grow_status"][-1], passes)

    def grown(self, mark: Mark, **changes: Any) -> Tensor:
        """Without paying for the finish."""
        self._prepare(mark)
        self.vae.stops = True
        try:
            self._run(mark, self.vae, changes)
        except _Grown:
            pass
        finally:
            self.vae.stops = False
        return self.vae.saved(self.vae.decoded[0][0])

    def _prepare(self, mark: Mark) -> int:
        """Has the VAE profiled, and gives its passes so far."""
        host().call("GROWModelPatch", model=self.model, key=host_key(mark), vae=self.vae)
        self.vae.decoded.clear()
        return self.vae.vae.passes

    def _run(self, mark: Mark, vae: HostVae | None, changes: dict[str, Any]) -> Any:
        inputs = self.inputs | changes
        return host().execute("GROWGuidedKSampler", model=self.model, key=host_key(mark), vae=vae, **inputs)
