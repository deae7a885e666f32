"""GROW as published (Luo et al., CVPR 2026), written in one step: 16 bits on the latent's mid band."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import dctn, idctn
from torch import Tensor

BITS = 16
ALPHA = 0.5
BAND = (0.2, 0.5)  # of each axis


def embed(latent: Tensor, bits: list[int], key: int) -> Tensor:
    spectrum = dctn(latent.numpy(), axes=(-2, -1), norm="ortho")
    band = _band(spectrum)
    band[:] = ALPHA * (2 * np.array(bits) - 1)[_owners(band.shape, key)]
    return torch.from_numpy(idctn(spectrum, axes=(-2, -1), norm="ortho"))


def extract(latent: Tensor, key: int) -> list[int]:
    """A majority vote of signs."""
    band = _band(dctn(latent.numpy(), axes=(-2, -1), norm="ortho"))
    votes = np.bincount(_owners(band.shape, key).ravel(), np.sign(band).ravel())
    return [int(vote > 0) for vote in votes]


def _band(spectrum: NDArray) -> NDArray:
    rows, columns = (slice(int(BAND[0] * side), int(BAND[1] * side)) for side in spectrum.shape[-2:])
    return spectrum[..., rows, columns]


def _owners(shape: tuple[int, ...], key: int) -> NDArray:
    """Which bit each coefficient carries."""
    return np.random.default_rng(key).permutation(np.prod(shape)).reshape(shape) % BITS
