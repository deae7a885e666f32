"""Wall time, on the device that the host would use."""

import statistics
import time
from collections.abc import Callable

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def seconds(call: Callable[[], object], repeats: int = 3, warm: bool = True) -> float:
    """The median."""
    times = []
    for _ in range(warm + repeats):
        start = time.perf_counter()
        call()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])
