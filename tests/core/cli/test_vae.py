"""What `--vae PATH` loads."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from grow_core import GrowError
from grow_core.vae import DiffusersVae
from harness.install import vae_file


def test_a_lone_file_encodes_like_its_folder():
    pixels = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    file = vae_file("sd15")
    assert torch.allclose(
        DiffusersVae(str(file)).encode(pixels), DiffusersVae(str(file.parent)).encode(pixels), atol=1e-4
    )


def test_sixteen_channels_are_taken_from_the_weights(tmp_path):
    weights = {name: each.half() for name, each in load_file(vae_file("sdxl")).items() if "quant" not in name}
    weights["encoder.conv_out.weight"] = torch.ones(32, 512, 3, 3)
    weights["encoder.conv_out.bias"] = torch.ones(32)
    weights["decoder.conv_in.weight"] = torch.ones(512, 16, 3, 3)
    save_file(weights, tmp_path / "ae.safetensors")
    assert DiffusersVae(str(tmp_path / "ae.safetensors")).encode(torch.ones(1, 3, 32, 32)).shape == (
        1,
        16,
        4,
        4,
    )


@pytest.mark.parametrize("name", ["other.safetensors", "config.json", "."])
def test_anything_else_is_refused(tmp_path, name):
    save_file({"x": torch.zeros(1)}, tmp_path / "other.safetensors")
    (tmp_path / "config.json").write_text('{"_class_name": "AutoencoderKLWan"}')
    with pytest.raises(GrowError, match="Could not load the VAE"):
        DiffusersVae(str(tmp_path / name))
