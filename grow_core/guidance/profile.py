"""Learns a VAE's geometry and response from the VAE itself, on made-up pictures."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..embed.allocation import OVERDRAFT
from ..errors import GrowError
from ..vae import Autoencoder
from .adapter import Adapter, Compensated
from .canvas import LatentCanvas
from .linear_adapter import Examples, LinearAdapter, fit_adapter
from .network_adapter import CHANNELS, Networks
from .probes import dead_leaves
from .routes import Route, ThroughAdapter, ThroughEncoder, changed, on_pixels
from .trials import LEAST_GAIN, GainCurve, Probe, Trial, calmness

INSTEAD = "Sample without GROW, and put GROW Mark Image after VAE Decode."
_SIDE = 256  # pixels: the least of a made-up picture
_SAMPLES = 24  # and its least side in latent samples
_EXAMPLES = 3
_GOOD = 2.5  # a cost at which a shipped network suits the VAE
_HANDICAP = 1.2  # an adapter learned on pictures like the made-up one, and does worse on whole, real ones
_NETWORK_GROWTH = 1.125  # the small network overrates what it has grown
_LINEAR_GROWTH = 0.8  # a linear adapter overrates the mask, and so grows more than it means to


@dataclass(frozen=True)
class Profile:
    channels: tuple[int, ...]  # the latent's dimensions between batch and height
    adapter: Adapter  # for growth
    growth: float  # scales what is grown, by how far that adapter can be trusted
    route: Route  # for the finish
    gain: GainCurve  # of that route


@torch.no_grad()
def profile_vae(vae: Autoencoder, device: torch.device, networks: Networks | None = None) -> Profile:
    """`networks` are those shipped for the model's latent space. They are used only if they suit this VAE."""
    latent, pixels = _round_trip(vae, dead_leaves(_SIDE, 0).to(device))
    downscale = _SIDE // latent.shape[-1]
    if _SAMPLES * downscale > _SIDE:
        latent, pixels = _round_trip(vae, dead_leaves(_SAMPLES * downscale, 0).to(device))
    channels, probe = tuple(latent.shape[1:-2]), Probe(pixels)
    encoder = probe.through(ThroughEncoder(), vae, latent)
    if networks and (channels, downscale) == ((CHANNELS,), networks.fine.downscale):
        trial = probe.through(ThroughAdapter(networks.fine), vae, latent)
        if trial.cost < _GOOD:
            best, quick = _better(trial, encoder), Compensated(networks.quick, trial.gain)
            growth = _NETWORK_GROWTH * _merit(trial, best)
            return Profile(channels, quick, growth, best.route, _gain_curve(vae, best.route, pixels))
    adapter = fit_adapter(_examples(vae, pixels))
    linear = probe.through(ThroughAdapter(adapter), vae, latent)
    best = _better(linear, encoder)
    if math.isinf(best.cost):
        raise GrowError(
            f"This VAE does not keep the fine changes of brightness that carry the mark. {INSTEAD}"
        )
    growth = _LINEAR_GROWTH * _merit(linear, best)
    grower = _calibrated(adapter, linear.gain, latent, probe) if growth else adapter
    return Profile(channels, grower, growth, best.route, _gain_curve(vae, best.route, pixels))


def _better(adapter: Trial, encoder: Trial) -> Trial:
    return adapter if _HANDICAP * adapter.cost < encoder.cost else encoder


def _merit(adapter: Trial, best: Trial) -> float:
    """A poor adapter leaves more to the finish."""
    return min(1, best.cost / adapter.cost)


def _calibrated(adapter: LinearAdapter, gain: float, latent: Tensor, probe: Probe) -> Adapter:
    """So that the adapter sees its own change as the decoder will give it."""
    canvas = LatentCanvas(Compensated(adapter, gain), latent)
    moved = LatentCanvas(adapter, latent + canvas.change(probe.change))
    contrast = 1 / max(0.2, probe.gain(moved.preview.luma - canvas.preview.luma))
    return Compensated(replace(adapter, contrast=contrast), gain)


def _gain_curve(vae: Autoencoder, route: Route, like: Tensor) -> GainCurve:
    def point(size: float, **kind: float) -> tuple[float, float]:
        latent, pixels = _round_trip(vae, dead_leaves(like.shape[1], 0, **kind).to(like.device))
        probe = Probe(pixels, route.shaping, size)
        return calmness(probe.view), max(probe.through(route, vae, latent).gain, LEAST_GAIN)

    return GainCurve(point(0.85, contrast=0.15), point(OVERDRAFT, grain=0.03))


def _round_trip(vae: Autoencoder, picture: Tensor) -> tuple[Tensor, Tensor]:
    latent = vae.encode(picture[None])
    frames = vae.decode(latent)
    if latent.ndim < 4 or frames.shape not in [(1, channels, *picture.shape[1:]) for channels in (3, 4)]:
        raise GrowError(f"This VAE does not give a still picture back as one still picture. {INSTEAD}")
    if not frames.isfinite().all():
        raise GrowError("This VAE gives NaN or infinite pixels. Try it in float32 or bfloat16.")
    return latent, frames[0]


def _examples(vae: Autoencoder, like: Tensor) -> Examples:
    rows = []
    for seed in range(1, 1 + _EXAMPLES):
        pixels = dead_leaves(like.shape[1], seed).to(like.device)
        change = Probe(pixels, seed=seed).change
        # A central difference, in which the encoder's curvature cancels.
        up, down = (vae.encode(changed(pixels, sign * change)[None]).flatten(1, -3) for sign in (1, -1))
        rows.append((pixels[None], (up + down) / 2, on_pixels(change, pixels), (up - down) / 2))
    return Examples(*map(torch.cat, zip(*rows, strict=True)))
