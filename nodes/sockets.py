"""Inputs that several nodes share."""

from comfy_api.latest import io

from ..grow_core.embed.mark import MAX_STRENGTH
from ..grow_core.guidance import Settings

CATEGORY = "GROW"
KeySocket = io.Custom("GROW_KEY")


def key_input(tooltip: str = "The key and the message to mark with, from GROW Key.") -> io.Input:
    return KeySocket.Input("key", tooltip=tooltip)


def strength_input(at_zero: str) -> io.Input:
    return io.Float.Input(
        "strength",
        default=Settings.strength,
        min=0.0,
        max=MAX_STRENGTH,
        step=0.05,
        tooltip=f"1.0 is the default. 1.7 survives more, and may show faintly. {at_zero}",
    )


def guidance_inputs() -> list[io.Input]:
    """The key, the fields of `Settings`, and the VAE."""
    return [
        key_input(),
        strength_input("0 turns marking off."),
        _percent_input("start_percent", Settings.start_percent, "starts"),
        _percent_input("end_percent", Settings.end_percent, "stops"),
        io.Boolean.Input(
            "hold",
            default=Settings.hold,
            tooltip="Goes on growing the mark after end_percent. Leave it on: many samplers need it.",
        ),
        io.Vae.Input(
            "vae",
            optional=True,
            tooltip="The VAE that goes to VAE Decode. With it, the mark is checked in the finished picture. "
            "Only SD and SDXL models can do without.",
        ),
    ]


def _percent_input(name: str, default: float, verb: str) -> io.Input:
    tooltip = f"Where the mark {verb} growing, as a share of this run's steps. The default is {default}."
    return io.Float.Input(name, default=default, min=0.0, max=1.0, step=0.01, tooltip=tooltip)
