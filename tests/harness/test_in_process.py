import importlib.util
from pathlib import Path

from harness.install import ROOT, comfyui_dir


def test_nodes_is_the_hosts_and_tests_stays_ours(host):
    import nodes

    assert Path(nodes.__file__).parent == comfyui_dir()
    assert Path(importlib.util.find_spec("harness").origin).is_relative_to(ROOT)


def test_diffusers_still_imports_beside_the_host(host):
    from diffusers import AutoencoderKL

    assert AutoencoderKL().config.latent_channels == 4
