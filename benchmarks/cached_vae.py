"""A real VAE whose results are kept on disk by the hash of their input, since each takes seconds."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from grow_core.vae import DiffusersVae

CACHE = Path(__file__).parents[1] / ".cache" / "bench"


class CachedVae:
    """bfloat16. Latents are in model space, and decoded pictures are rounded to 8 bits, as when saved."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def vae(self) -> DiffusersVae:
        return DiffusersVae(self.name, torch.bfloat16)

    def encode(self, pixels: Tensor) -> Tensor:
        return self._cached("encode", pixels, lambda: self.vae.encode(pixels))

    def decode(self, latent: Tensor) -> Tensor:
        return self._cached("decode", latent, lambda: (self.vae.decode(latent) * 255).round().byte()) / 255

    def _cached(self, kind: str, key: Tensor, compute: Callable[[], Tensor]) -> Tensor:
        digest = hashlib.sha256(str(key.shape).encode() + key.contiguous().numpy().tobytes()).hexdigest()[:24]
        path = CACHE / Path(self.name).name / f"{kind}-{digest}.pt"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(compute(), partial := path.with_suffix(f".{os.getpid()}"))
            partial.replace(path)
        result: Tensor = torch.load(path)
        return result
