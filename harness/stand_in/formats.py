"""Latent formats by name: the host's, and some that it has never heard of, with no preview colours."""

import comfy.latent_formats

DOWNSCALES = {"Flux2": 16, "Wan22": 16, "HunyuanImage21": 32, "ChromaRadiance": 1, "NewRgba": 16}  # or else 8


class NewRgba(comfy.latent_formats.LatentFormat):
    """Shaped as Qwen Image 2.1's."""

    latent_channels = 64
    latent_dimensions = 3
    scale_factor = 0.5


def latent_format(name):
    return NewRgba() if name == "NewRgba" else getattr(comfy.latent_formats, name)()
