"""The real VAEs, on a GPU if there is one. Latents are in model space, and tensors come back to the CPU."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from grow_core.vae import Autoencoder, DiffusersVae
from harness.layout import has_native_bfloat16
from harness.stand_in.taef2 import Taef2

CACHE = Path(__file__).parents[1] / ".cache" / "bench"
GPU = torch.cuda.is_available()
DTYPE = torch.bfloat16 if GPU or has_native_bfloat16() else torch.float32


class TinyVae:
    def __init__(self) -> None:
        self.device = torch.device("cuda" if GPU else "cpu")
        self.model = Taef2().to(self.device, DTYPE)

    def encode(self, pixels: Tensor) -> Tensor:
        return self.model.encode((pixels * 2 - 1).to(self.device, DTYPE)).float().cpu()

    def decode(self, latent: Tensor) -> Tensor:
        return (self.model.decode(latent.to(self.device, DTYPE)).float().cpu() / 2 + 0.5).clamp(0, 1)


class CountedVae:
    """Counts its passes. On a CPU each takes seconds, so results are kept on disk by their input's hash."""

    def __init__(self, name: str) -> None:
        self.name, self.passes = name, 0
        self.vae: Autoencoder = TinyVae() if name == "taef2" else DiffusersVae(name, DTYPE)

    def encode(self, pixels: Tensor) -> Tensor:
        return self._run(self.vae.encode, pixels)

    def decode(self, latent: Tensor) -> Tensor:
        return self._run(self.vae.decode, latent)

    def _run(self, call: Callable[[Tensor], Tensor], given: Tensor) -> Tensor:
        self.passes += len(given)
        if GPU:
            return call(given)
        digest = hashlib.sha256(str(given.shape).encode() + given.contiguous().numpy().tobytes()).hexdigest()
        path = CACHE / self.name / f"{digest[:24]}.pt"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(call(given), partial := path.with_suffix(f".{os.getpid()}"))
            partial.replace(path)
        result: Tensor = torch.load(path)
        return result


@cache
def vae_for(name: str) -> CountedVae:
    return CountedVae(name)
