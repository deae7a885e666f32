"""Trains the previewer: the decoder's luma, and its response to a change, from the latent alone."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from grow_core.nets import YCC, Previewer
from grow_core.resample import resample
from grow_core.score import slopes, trust

from .fit import Probes, fast_trunk, fit, in_band
from .probes import PROBE_SIZE

BATCH = 6
COLOUR_WEIGHT = 12.0  # how much worse a level of colour is than a level of brightness is useful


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
    squares = F.avg_pool2d(squares, squares.shape[1] // cells[0]) / PROBE_SIZE**2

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
            + _direction_loss(preview.direction, preview.gains.detach())
            + 0.2 * (squares[twice] / preview.cost**2 + 2 * preview.cost.log()).mean()
        )

    fit(net, loss, steps, 3e-3, target)


def _luma_loss(guess: Tensor, truth: Tensor) -> Tensor:
    """Errors count as the reader weighs them: for the picture, and for what the probe did to it."""
    error = slopes(guess - truth) * trust(slopes(truth)).sqrt()
    return (
        error.square().log1p().mean()
        + (error[1::2] - error[::2]).square().log1p().mean()
        + (guess - truth).abs().mean() / 50
    )


def _gain_loss(gains: Tensor, pushed: Tensor, moved: Tensor, squares: Tensor) -> Tensor:
    error = (gains * pushed[:, None]).sum(2) - moved
    spread = F.avg_pool2d(squares, 3, 1, 1, count_include_pad=False)[:, None] * PROBE_SIZE**2
    return (error.square() / (0.02 * spread + 0.1) * torch.tensor([1.0, 4, 4])[:, None, None]).mean()


def _direction_loss(direction: Tensor, gains: Tensor) -> Tensor:
    change = (gains * direction[:, None]).sum(2) / gains[:, 0].norm(dim=1, keepdim=True)
    return 0.3 * (COLOUR_WEIGHT * change[:, 1:].square().sum(1) - change[:, 0]).mean()
