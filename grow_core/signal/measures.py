"""How far a marked picture is from its original."""

import math

from torch import Tensor


def psnr(first: Tensor, second: Tensor) -> float:
    """In decibels, for floats from 0 to 1."""
    error = float((first - second).square_().mean())
    return -10 * math.log10(error) if error else math.inf
