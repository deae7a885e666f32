"""Trains the previewer: the decoder's luma, and its response to a change, from the latent alone."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from grow_core.signal.networks import YCC, Preview, Previewer
from grow_core.signal.resample import resample
from grow_core.signal.whitening import inverse_variance, slopes, soften

from .fit import Probes, fast_trunk, fit, in_band

BATCH = 6
COLOUR_WEIGHT = 8.0  # how much worse a level of colour is than a level of brightness is useful


def train_previewer(probes: Probes, steps: int, target: Path) -> None:
    torch.manual_seed(0)
    cells = (probes.latent.shape[2], probes.latent.shape[3])
    planes = [
        torch.einsum(
            "pc,nchw->nphw",
            torch.tensor(YCC),
            resample(255 * pixels.float(), (2 * cells[0], 2 * cells[1]), lobes=2),
        )
        for pixels in (probes.decoded, probes.probed)
    ]
    lumas = torch.stack([plane[:, 0] for plane in planes], 1)
    moved, pushed = in_band(resample(planes[1] - planes[0], cells)), in_band(probes.probe)
    squares = (255 * (probes.probed.float() - probes.decoded)).square().mean(1)
    squares = F.avg_pool2d(squares, squares.shape[1] // cells[0])

    net = Previewer(probes.latent.shape[1])
    net.base.copy_(torch.einsum("nphw,nchw->pc", moved, pushed) / pushed[:, 0].square().sum())
    fast_trunk(net)

    def loss() -> Tensor:
        chosen = torch.randint(len(lumas), (BATCH,))
        latents = torch.stack([probes.latent[chosen], probes.latent[chosen] + probes.probe[chosen]], 1)
        preview = net(latents.flatten(0, 1))
        # Gains and cost must not change when a mark is added, so both latents answer for them.
        twice = chosen.repeat_interleave(2)
        return (
            _luma_loss(preview.luma, lumas[chosen].flatten(0, 1))
            + _gain_loss(preview.gains, pushed[twice], moved[twice], squares[twice])
            + _direction_loss(replace(preview, gains=preview.gains.detach(), jitter=preview.jitter.detach()))
            + _jitter_loss(preview.error(probes.probe[twice]), squares[twice])
        )

    fit(net, loss, steps, 3e-3, target)


def _luma_loss(guess: Tensor, truth: Tensor) -> Tensor:
    """Errors count as the reader weighs them: for the picture, and for what the probe did to it."""
    error = slopes(guess - truth) * inverse_variance(slopes(truth)).sqrt()
    return (
        error.square().log1p().mean()
        + (error[1::2] - error[::2]).square().log1p().mean()
        + (guess - truth).abs().mean() / 50
    )


def _gain_loss(gains: Tensor, pushed: Tensor, moved: Tensor, squares: Tensor) -> Tensor:
    error = (gains * pushed[:, None]).sum(2) - moved
    spread = F.avg_pool2d(squares, 3, 1, 1, count_include_pad=False)[:, None]
    return (error.square() / (0.02 * spread + 0.1) * torch.tensor([1.0, 4, 4])[:, None, None]).mean()


def _jitter_loss(guess: Tensor, squares: Tensor) -> Tensor:
    """The likelihood of the errors seen. A sample's error spills into its neighbours."""
    spread = soften(guess[:, None])[:, 0]
    variance = 0.7 * spread + 0.3 * F.avg_pool2d(spread, 5, 1, 2, count_include_pad=False) + 0.1
    return 0.7 * (squares / variance + variance.log()).mean()


def _direction_loss(preview: Preview) -> Tensor:
    """The most brightness for the least error, and as little colour as can be."""
    most = preview.gains[:, 0].norm(dim=1)
    colour = (preview.gains[:, 1:] * preview.direction[:, None]).sum(2).square().sum(1) / most**2
    worth = (preview.gain() / most).clamp(min=0.05).log() - preview.error(preview.direction).log() / 2
    return 0.3 * (COLOUR_WEIGHT * colour - worth).mean()
