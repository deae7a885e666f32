"""The trained denoisers, behind one call. They need no ComfyUI.

`sd15` is ours, an EPS model. `taef2` is a rectified flow that is loaded from a folder, with its network.
"""

import os
import runpy
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from . import sd_painter

_PROMPT_SIDE = 96  # a prompt is a picture of this side, of which a denoiser sees far less


def folder():
    """DENOISER_DIR, or else `shared/denoiser` beside the checkout."""
    return Path(os.environ.get("DENOISER_DIR") or Path(__file__).resolve().parents[3] / "shared" / "denoiser")


def present():
    return (folder() / "taef2_flow.safetensors").is_file()


def prompt_of(pixels):
    """(B, 3, H, W) from 0 to 1, in the shape of a text's embedding."""
    return F.interpolate(pixels, (_PROMPT_SIDE,) * 2, mode="area").flatten(1, 2)


def _planes(prompt, planes_for, size):
    """Any other conditioning, such as an empty text's, stands for no prompt."""
    if prompt.shape[2] != _PROMPT_SIDE:
        return prompt.new_zeros(len(prompt), sd_painter.PROMPT_PLANES, *size)
    return planes_for(prompt.unflatten(1, (3, -1)), size)


def _loaded(net, path):
    net.load_state_dict(load_file(path))
    return net.requires_grad_(False).eval().to(memory_format=torch.channels_last)


class SdPainter(torch.nn.Module):
    latent_format, sampling, settings = "SD15", "EPS", None

    def __init__(self):
        super().__init__()
        self.net = _loaded(sd_painter.SdPainter(), sd_painter.WEIGHTS)

    def forward(self, x, sigma, prompt):
        """x0."""
        return self.net(x, sigma, _planes(prompt, sd_painter.prompt_for, x.shape[2:]))


class FlowPainter(torch.nn.Module):
    latent_format, sampling, settings = "Flux2", "FLOW", {"shift": 3.0}

    def __init__(self):
        super().__init__()
        source = runpy.run_path(str(folder() / "network.py"))
        self.net = _loaded(source["Painter"](32), folder() / "taef2_flow.safetensors")
        self.hint_of = source["hint_of"]

    def forward(self, x, sigma, prompt):
        """x0. The network takes unpacked channels, on sides that are multiples of 4."""
        x = F.pixel_shuffle(x, 2)
        rows, columns = x.shape[2:]
        padded = F.pad(x, (0, -columns % 4, 0, -rows % 4), mode="reflect")
        velocity = self.net(padded, sigma, _planes(prompt, self.hint_of, padded.shape[2:]))
        return F.pixel_unshuffle(x - sigma.view(-1, 1, 1, 1) * velocity[..., :rows, :columns], 2)


PAINTERS = {"sd15": SdPainter, "taef2": FlowPainter}
