"""Sends a change through a VAE, on a made-up picture, and measures what arrives."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..embed.pixel_writer import PixelWriter
from ..embed.shaping import Plain, Shaping
from ..embed.writer import View, observe
from ..signal.resample import resample
from ..signal.whitening import luma
from ..vae import Autoencoder
from .distortion import distortion
from .probes import band_noise
from .routes import Route, changed, on_pixels

_LEAST_GAIN = 0.05  # under which a route carries nothing
_FURTHEST = 1.3  # of the way from the calm picture to the busy one, to which the gain is extrapolated


@dataclass(frozen=True)
class Trial:
    """How a route did."""

    probe: "Probe"
    route: Route
    moved: Tensor  # the change of latent
    gain: float  # the share of the wanted evidence that the decoder gave
    cost: float  # how plain the change is, for its evidence: 1 for the same change made in pixels


class Probe:
    """Noise in the mark's band, shaped to a (3 or 4, H, W) picture, at `size` times the budget."""

    def __init__(self, pixels: Tensor, shaping: Shaping = Plain, size: float = 1.5) -> None:
        self.pixels, self.view = pixels, PixelWriter(pixels[:3], pixels.device).view
        rows, columns = self.view.jnd.shape[1:]
        self._pattern = band_noise((1, rows, columns), torch.Generator().manual_seed(0)).to(pixels.device)
        shaper = shaping(self.view, 1.0)
        change = shaper(self._pattern)
        self.change = shaper.limited(size * shaper.affordable(change) * change)
        self.on_pixels = on_pixels(self.change, pixels)

    def through(self, route: Route, vae: Autoencoder, latent: Tensor) -> Trial:
        before, moved = self.pixels[:3], route(vae, latent, self.pixels, self.change)
        after = vae.decode(latent + moved)[0, :3]
        seen, ideal = distortion(before, after), distortion(before, changed(before, self.change))
        plainness = math.sqrt(seen.rms / ideal.rms * (seen.blotch + 0.01) / (ideal.blotch + 0.01))
        gain = self._evidence(255 * luma(after - before)[None]) / self._evidence(self.on_pixels)
        return Trial(self, route, moved, gain, plainness / gain if gain > _LEAST_GAIN else math.inf)

    def _evidence(self, moved: Tensor) -> float:
        plane = self.view.luma
        plane = plane + resample(moved, (plane.shape[1], plane.shape[2]), lobes=2)
        before, after = (observe(view)[0] for view in (self.view, replace(self.view, luma=plane)))
        return float(((after - before) * self._pattern).sum())


@dataclass(frozen=True)
class GainCurve:
    """How much of a change a decoder gives depends on texture. This is a power law through two trials."""

    calm: tuple[float, float]  # a picture's `calmness`, and the gain in it
    busy: tuple[float, float]

    @classmethod
    def through(cls, *trials: Trial) -> "GainCurve":
        return cls(*((calmness(trial.probe.view), max(trial.gain, _LEAST_GAIN)) for trial in trials))

    def __call__(self, view: View) -> float:
        (calm, in_calm), (busy, in_busy) = self.calm, self.busy
        most = max(in_calm, in_busy)  # to expect more than was seen would risk a mark that falls short
        if view.octave or busy >= calm:  # a coarser pattern passes whatever the texture
            return most
        way = math.log(calmness(view) / calm) / math.log(busy / calm)
        return min(most, float(in_calm * (in_busy / in_calm) ** min(max(way, 0), _FURTHEST)))


def calmness(view: View) -> float:
    """The evidence that a level of pattern gives, whatever the picture's size."""
    response = observe(view)[1].clamp(min=0)
    return float(response.sum()) / math.sqrt(response.numel()) + 1e-6
