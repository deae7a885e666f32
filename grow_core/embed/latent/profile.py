"""Learns a VAE's geometry and response from the VAE itself, on made-up pictures."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...errors import GrowError
from ...format.constants import CELL
from ...signal.resample import resample
from ...signal.whitening import luma
from ...vae import Autoencoder
from ..allocation import allocate
from ..layout import Layout
from ..pixel_writer import PixelWriter
from ..writer import observe
from .adapter import Adapter
from .canvas import LatentCanvas
from .distortion import Distortion, distortion
from .linear_adapter import Examples, LinearAdapter, fit_adapter
from .network_adapter import CHANNELS, Networks
from .probes import band_noise, dead_leaves
from .routes import Route, ThroughAdapter, ThroughEncoder, changed, on_pixels

INSTEAD = "Sample without GROW, and put GROW Mark Image after VAE Decode."
_SIDE = 256  # pixels: the least of a made-up picture
_SAMPLES = 24  # and its least side in latent samples
_EXAMPLES = 3
_GOOD = 2.5  # a cost at which a shipped network suits the VAE
_HANDICAP = 1.2  # an adapter learned on pictures like the made-up one, and does worse on whole, real ones
_LINEAR_GROWTH = 0.8  # a linear adapter overrates the mask, and so grows more than it means to


@dataclass(frozen=True)
class Trial:
    """How a route did on a made-up picture."""

    route: Route
    gain: float  # the share of the wanted change that the decoder gave
    cost: float  # how plain the change is, for its evidence: 1 for the same change made in pixels


@dataclass(frozen=True)
class Profile:
    channels: tuple[int, ...]  # the latent's dimensions between batch and height
    adapter: Adapter  # for growth
    growth: float  # from 0 to 1: how far that adapter can be trusted
    finish: Trial


@torch.no_grad()
def profile_vae(vae: Autoencoder, device: torch.device, networks: Networks | None = None) -> Profile:
    """`networks` are those shipped for the model's latent space. They are used only if they suit this VAE."""
    bench = _Bench(vae, device)
    channels = tuple(bench.latent.shape[1:-2])
    encoder = bench.measure(ThroughEncoder())
    if networks and (channels, bench.downscale) == ((CHANNELS,), networks.fine.downscale):
        trial = bench.measure(ThroughAdapter(networks.fine))
        if trial.cost < _GOOD:
            return Profile(channels, networks.quick, 1.0, _better(trial, encoder))
    adapter = fit_adapter(_examples(vae, bench.side, device))
    linear = bench.measure(ThroughAdapter(adapter))
    best = _better(linear, encoder)
    if math.isinf(best.cost):
        raise GrowError(
            f"This VAE does not keep the fine changes of brightness that carry the mark. {INSTEAD}"
        )
    growth = _LINEAR_GROWTH * min(
        1, best.cost / linear.cost
    )  # so that a poor adapter leaves more to the finish
    return Profile(
        channels, bench.calibrated(adapter.scaled(linear.gain)) if growth else adapter, growth, best
    )


def _better(adapter: Trial, encoder: Trial) -> Trial:
    return adapter if _HANDICAP * adapter.cost < encoder.cost else encoder


class _Bench:
    """One made-up picture, and a change to make to it."""

    def __init__(self, vae: Autoencoder, device: torch.device) -> None:
        self.vae, self.side = vae, _SIDE
        self.latent, self.pixels = _round_trip(vae, self.side, device)
        self.downscale = self.side // self.latent.shape[-1]
        if self.side < _SAMPLES * self.downscale:
            self.side = _SAMPLES * self.downscale
            self.latent, self.pixels = _round_trip(vae, self.side, device)
        self.change, self.weights = _change_for(self.pixels[:3], 0)
        self.ideal = self._distortion(changed(self.pixels[:3], self.change))

    def measure(self, route: Route) -> Trial:
        after = self.vae.decode(self.latent + route(self.vae, self.latent, self.pixels, self.change))[0, :3]
        gain, seen = self._gain(255 * luma(after - self.pixels[:3])[None]), self._distortion(after)
        plainness = math.sqrt(seen.rms / self.ideal.rms * seen.blotch / self.ideal.blotch)
        return Trial(route, gain, plainness / gain if gain > 0.05 else math.inf)

    def calibrated(self, adapter: LinearAdapter) -> LinearAdapter:
        """So that the adapter sees its own change as the decoder will give it."""
        canvas = LatentCanvas(adapter, self.latent)
        moved = LatentCanvas(adapter, self.latent + canvas.change(self.change))
        return replace(adapter, contrast=1 / max(0.2, self._gain(moved.preview.luma - canvas.preview.luma)))

    def _gain(self, moved: Tensor) -> float:
        """The share of the wanted evidence that a (1, H, W) change of luma, at any size, gives the reader."""
        wanted = on_pixels(self.change, self.pixels)
        given, asked = (
            (resample(each, Layout.of(self.pixels.shape, 1).cells) * self.weights).sum()
            for each in (moved, wanted)
        )
        return float(given / asked)

    def _distortion(self, after: Tensor) -> Distortion:
        return distortion(self.pixels[:3], after)


def _round_trip(vae: Autoencoder, side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    latent = vae.encode(dead_leaves(side, 0).to(device)[None])
    frames = vae.decode(latent)
    if latent.ndim < 4 or frames.shape not in [(1, channels, side, side) for channels in (3, 4)]:
        raise GrowError(f"This VAE does not give a still picture back as one still picture. {INSTEAD}")
    if not frames.isfinite().all():
        raise GrowError("This VAE gives NaN or infinite pixels. Try it in float32 or bfloat16.")
    return latent, frames[0]


def _change_for(pixels: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """(1, *cells): noise that is shaped as a mark would be, and the weights with which it would be read."""
    view = PixelWriter(pixels, pixels.device).view
    _, response = observe(view)
    side = pixels.shape[1] // CELL
    pattern = band_noise((1, side, side), torch.Generator().manual_seed(seed)).to(pixels.device)
    return 1.5 * allocate(view.jnd, response, 1.0)[0] * pattern, response * pattern


def _examples(vae: Autoencoder, side: int, device: torch.device) -> Examples:
    rows = []
    for seed in range(1, 1 + _EXAMPLES):
        pixels = dead_leaves(side, seed).to(device)
        change, _ = _change_for(pixels, seed)
        # A central difference, in which the encoder's curvature cancels.
        up, down = (vae.encode(changed(pixels, sign * change)[None]).flatten(1, -3) for sign in (1, -1))
        rows.append((pixels[None], (up + down) / 2, on_pixels(change, pixels), (up - down) / 2))
    return Examples(*map(torch.cat, zip(*rows, strict=True)))
