"""What guidance costs beside a model, as ratios within one run."""

import torch
from torch import Tensor

from grow_core.guidance import EstimateFinisher, Guide, Run, Settings

from ..jobs import Job, Plan, Row
from ..marking import mark_for
from ..tables import figure, table
from ..timing import DEVICE, seconds

STEPS = 20


def jobs(plan: Plan) -> list[Job]:
    return [Job(overhead)]


@torch.inference_mode()
def overhead() -> Row:
    mark, finisher, sigmas = (
        mark_for("speed"),
        EstimateFinisher("sd15"),
        torch.linspace(14, 0, STEPS + 1, device=DEVICE),
    )
    direction = finisher.direction

    def guided(x: Tensor) -> Guide:
        """A whole run, around a model that costs nothing."""
        guide = Guide(mark, direction, Settings(), Run(torch.zeros_like(x), x, sigmas.tolist()))
        for sigma in sigmas[:-1]:
            guide.predict(lambda shown: shown, x, sigma)
        return guide

    centre, large = (torch.randn(1, 4, side, side, device=DEVICE) for side in (64, 128))
    guide = guided(centre)
    return {
        "added": seconds(lambda: guided(centre), 9),
        "sampling": STEPS * _model_step(centre),
        "call": seconds(lambda: guided(large), 9) / STEPS,
        "estimate": seconds(lambda: finisher.finish(centre, guide)),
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
