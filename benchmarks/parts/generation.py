"""Real generation: a checkpoint and prompts, through the host's loader and the GROW nodes."""

import atexit
from functools import cache, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from torch import Tensor

from harness.layout import link

from ..hosting import from_host, host, host_key
from ..jobs import Job, Plan, Row
from ..marking import STRONG, VARIANTS, Pair, finished, mark_for
from ..trials import EDITS, trial
from .robustness import tables

SAMPLING = {"steps": 20, "cfg": 7.0, "sampler_name": "euler", "scheduler": "normal"}


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(generated, variant=name, checkpoint=plan.checkpoint, prompt=prompt, size=plan.size)
        for prompt in plan.prompts[: plan.limit]
        for name, variant in VARIANTS.items()
        if variant.connected and variant.grows
    ]


def generated(variant: str, checkpoint: Path, prompt: str, size: int) -> Row:
    mark, strength = mark_for(prompt), VARIANTS[variant].strength
    reference = _render(checkpoint, prompt, size, 0.0)
    pair = (
        Pair(reference, _render(checkpoint, prompt, size, strength))
        if VARIANTS[variant].sampler
        else finished(reference, mark, strength)
    )
    return {"picture": prompt, **trial(pair, mark, EDITS, prompt)}


@cache
def load(checkpoint: Path) -> tuple[Any, ...]:
    """Model, CLIP and VAE."""
    folder = Path(host().nodes.folder_paths.get_folder_paths("checkpoints")[0])
    link(folder / checkpoint.name, checkpoint)
    atexit.register(load.cache_clear)  # the host cannot free a model once its modules are gone
    return tuple(host().call("CheckpointLoaderSimple", ckpt_name=checkpoint.name))


@lru_cache(maxsize=3)  # a prompt's variants share its reference
def _render(checkpoint: Path, prompt: str, size: int, strength: float) -> Tensor:
    call, (model, clip, vae) = host().call, load(checkpoint)
    latent = call(
        "GROWGuidedKSampler",
        model=model,
        positive=call("CLIPTextEncode", clip=clip, text=prompt),
        negative=call("CLIPTextEncode", clip=clip, text=""),
        latent_image=call("EmptyLatentImage", width=size, height=size),
        key=host_key(mark_for(prompt)),
        vae=vae,
        strength=strength,
        seed=Random(prompt).getrandbits(32),
        **SAMPLING,
    )
    return from_host(call("VAEDecode", samples=latent, vae=vae))


def report(rows: list[Row]) -> list[str]:
    sampling = ", ".join(f"{name} {value}" for name, value in SAMPLING.items())
    return [
        f"{rows[0]['checkpoint']} at {rows[0]['size']}² ({sampling}), against the same seed at strength 0. "
        f"Strong is {STRONG}. There are no targets: PSNR also counts any shift of the composition. "
        "The sampler keeps a picture that it cannot vouch for, so those count here too.",
        *tables(rows, None),
    ]
