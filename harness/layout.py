"""The base directory of a ComfyUI under test, and the arguments that point the host at it."""

from pathlib import Path

from grow_core.vae import HUB_NAMES

from .install import ROOT, vae_file

PACK_NAME = "grow-for-comfyui"  # with hyphens, as users' clones have


def prepare(base):
    """Link the pack, the stand-in nodes and the real VAEs (`sd15.safetensors`, `sdxl.safetensors`)."""
    for folder in ("input", "output", "user"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    link(base / "custom_nodes" / PACK_NAME, ROOT)
    link(base / "custom_nodes" / "stand-in", Path(__file__).parent / "stand_in")
    for name in HUB_NAMES:
        link(base / "models" / "vae" / f"{name}.safetensors", vae_file(name))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target.resolve(), target.is_dir())


def arguments(base, cpu=True):
    common = ["--disable-api-nodes", "--base-directory", str(base), "--database-url", "sqlite:///:memory:"]
    if not cpu:
        return common
    return [*common, "--cpu", *(["--bf16-vae"] if has_native_bfloat16() else [])]


def has_native_bfloat16():
    """With these instructions a VAE is faster in bfloat16; without them it is far slower."""
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
