"""What guidance costs beside a model, as ratios within one run."""

import torch
from torch import Tensor

from grow_core.guidance.adapter import Compensated
from grow_core.guidance.estimate import EstimateFinisher
from grow_core.guidance.growth import Guide, Settings
from grow_core.guidance.network_adapter import load_networks

from ..jobs import Job, Plan, Row
from ..marking import mark_for
from ..sampling import STEPS, sample, schedule
from ..tables import figure, table
from ..timing import DEVICE, seconds


def jobs(plan: Plan) -> list[Job]:
    return [Job(overhead)]


@torch.inference_mode()
def overhead() -> Row:
    mark, sigmas, networks = mark_for("speed"), schedule(STEPS), load_networks("sd15", DEVICE)
    adapter = Compensated(networks.quick, 0.6)  # as with the VAE connected
    guide, centre = Guide(mark, adapter, Settings(), sigmas), torch.randn(1, 4, 64, 64, device=DEVICE)
    added = seconds(lambda: sample(centre, sigmas, guide), 9) - seconds(lambda: sample(centre, sigmas), 9)
    large, sigma = torch.randn(1, 4, 128, 128, device=DEVICE), torch.ones(1, device=DEVICE)
    other = Guide(mark, adapter, Settings(), sigmas)  # a guide serves one shape
    return {
        "added": added,
        "sampling": STEPS * _model_step(centre),
        "call": seconds(lambda: [other.correct(large, sigma) for _ in range(STEPS)], 9) / STEPS,
        "estimate": seconds(lambda: EstimateFinisher(networks).finish(centre, guide)),
        "machine": torch.cuda.get_device_name() if centre.is_cuda else f"{torch.get_num_threads()} threads",
        "gpu": centre.is_cuda,
    }


def _model_step(latent: Tensor) -> float:
    from diffusers import UNet2DConditionModel  # slow to import

    dtype = torch.float16 if latent.is_cuda else torch.float32  # as the host runs it
    with DEVICE:
        unet = UNet2DConditionModel(cross_attention_dim=768).to(dtype)  # the defaults are SD 1.5's
    text = torch.randn(2, 77, 768).to(DEVICE, dtype)
    return seconds(lambda: unet(latent.repeat(2, 1, 1, 1).to(dtype), 500, text), 9 if latent.is_cuda else 1)


def report(rows: list[Row]) -> list[str]:
    (row,) = rows
    lines = [
        ["Sampling, s", figure(row["sampling"], 2)],
        ["Guidance in the loop, ms", figure(1000 * row["added"], 0)],
        ["Share", figure(100 * row["added"] / row["sampling"], 3, "%", most=None if row["gpu"] else 0.05)],
        ["The finish without a VAE, ms", figure(1000 * row["estimate"], 0)],
        ["One guided call at 1024², ms", figure(1000 * row["call"], 2, most=1.5 if row["gpu"] else None)],
    ]
    return [
        f"Sampling is {STEPS} times one CFG step of an SD 1.5 UNet with random weights.",
        table([f"{STEPS} steps at 512²", row["machine"]], lines),
    ]
