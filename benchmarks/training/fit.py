"""The optimiser loop and data that both networks share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange

from grow_core.format.constants import PAYLOAD_BAND, TILE


@dataclass(frozen=True)
class Probes:
    latent: Tensor  # (N, C, h, w)
    probe: Tensor
    decoded: Tensor  # (N, 3, 8h, 8w) in 0..1
    probed: Tensor


def load_probes(cache: Path) -> Probes:
    records = [torch.load(path) for path in sorted(cache.glob("probe-*.pt"))]
    return Probes(**{name: torch.stack([record[name] for record in records]) for name in records[0]})


def in_band(cells: Tensor) -> Tensor:
    """Keeps the frequencies that the mark uses."""
    radius = torch.hypot(torch.fft.fftfreq(cells.shape[-2])[:, None], torch.fft.rfftfreq(cells.shape[-1]))
    index = radius * 2 * TILE
    return torch.fft.irfft2(
        torch.fft.rfft2(cells) * ((index >= PAYLOAD_BAND[0]) & (index <= PAYLOAD_BAND[1]))
    )


def fit(net: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, target: Path) -> None:
    optimiser = torch.optim.AdamW(net.parameters(), rate, (0.9, 0.98), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.05, cycle_momentum=False
    )
    mean = 0.0
    for step in (bar := trange(steps, desc=target.name, mininterval=20)):
        value = loss()
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        mean += (value.item() - mean) / min(step + 1, 200)
        bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
    save_file({name: weight.contiguous() for name, weight in net.state_dict().items()}, target)


def fast_trunk(net: nn.Module) -> None:
    """Runs the convolutions alone in bfloat16: the arithmetic around them needs float32."""
    trunk = net.get_submodule("trunk")
    trunk.forward = torch.autocast("cpu", torch.bfloat16)(trunk.forward)
