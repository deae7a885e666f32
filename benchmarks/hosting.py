"""The real ComfyUI in this process, for the parts that go through its nodes."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from torch import Tensor

from harness.in_process import Host

from .marking import to_bytes
from .timing import DEVICE


@cache
def host() -> Host:
    base = Path(tempfile.mkdtemp(prefix="grow-bench-"))
    atexit.register(shutil.rmtree, base, ignore_errors=True)
    return Host(base, cpu=DEVICE.type == "cpu")


def to_host(pixels: Tensor) -> Tensor:
    """(3, H, W) bytes as the host's IMAGE."""
    return pixels.permute(1, 2, 0).contiguous()[None] / 255


def from_host(image: Tensor) -> Tensor:
    return to_bytes(image[0].permute(2, 0, 1).cpu())
