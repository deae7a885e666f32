"""The real ComfyUI in this process, for the parts that go through its nodes."""

import atexit
import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path

from torch import Tensor

from grow_core import Key, Mark
from harness.in_process import Host

from .timing import DEVICE

_SECRETS: dict[str, bytes] = {}  # by fingerprint, since a key does not give its secret back


@cache
def host() -> Host:
    base = Path(tempfile.mkdtemp(prefix="grow-bench-"))
    atexit.register(shutil.rmtree, base, ignore_errors=True)
    return Host(base, cpu=DEVICE.type == "cpu")


def secret_for(seed: str) -> bytes:
    secret = hashlib.sha256(seed.encode()).digest()
    _SECRETS[Key("bench", secret).fingerprint] = secret
    return secret


@cache
def host_key(mark: Mark) -> object:
    """GROW Key's output for a mark of `secret_for`, whose key goes into the host's temporary store."""
    name, store = mark.key.fingerprint, host().module("nodes.store").key_store()
    if name not in store.names():
        store.add(name, _SECRETS[name])
    return host().call("GROWKey", key_name=name, message=mark.message)


def to_bytes(pixels: Tensor) -> Tensor:
    return (pixels * 255).round_().clamp_(0, 255).byte()


def to_host(pixels: Tensor) -> Tensor:
    """(3, H, W) bytes as the host's IMAGE."""
    return pixels.permute(1, 2, 0).contiguous()[None] / 255


def from_host(image: Tensor) -> Tensor:
    return to_bytes(image[0].permute(2, 0, 1).cpu())
