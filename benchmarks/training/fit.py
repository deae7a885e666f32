"""The optimiser loop that the networks share."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange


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
