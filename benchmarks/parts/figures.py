"""Crops at 100% of openly licensed pictures, and the plot of robustness against fidelity."""

from pathlib import Path

import skimage.data
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from grow_core.signal.pixels import to_image

from ..jobs import Job, Plan, Row
from ..marking import VARIANTS, mark_for, pair_for
from ..tables import average, rate
from ..trials import HANDFUL
from .baselines import contenders

# From scikit-image: the corner of each crop in the picture at 512², and its credit.
CROPS = {
    "astronaut.png": ((130, 30), "NASA, public domain"),
    "rocket.jpg": ((180, 90), "SpaceX, public domain"),
    "coffee.png": ((130, 40), "Rachel Michetti, CC0"),
}
SIDE = 192
GAIN = 8
_BAR = 22
_GAP = 4


def jobs(plan: Plan) -> list[Job]:
    return [Job(crops, variant=variant, out=str(plan.out)) for variant in ("image", "sampler")]


def crops(variant: str, out: str) -> Row:
    sheet = Image.new("RGB", (3 * SIDE + 2 * _GAP, _BAR + len(CROPS) * (SIDE + _GAP) - _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for column, title in enumerate(("Unmarked", VARIANTS[variant].title, f"Difference, {GAIN} times")):
        draw.text((column * (SIDE + _GAP) + SIDE / 2, _BAR / 2), title, "black", font, "mm")
    for line, (name, ((left, top), _)) in enumerate(CROPS.items()):
        y = _BAR + line * (SIDE + _GAP)
        pair = pair_for("sd15", variant, Path(skimage.data.data_dir, name), mark_for(name))
        if pair is None:
            draw.text((_GAP, y + SIDE / 2), f"{name} was refused", "black", font)
            continue
        for column, pixels in enumerate(
            (pair.reference, pair.marked, _amplified(pair.reference, pair.marked))
        ):
            sheet.paste(
                to_image(pixels[:, top : top + SIDE, left : left + SIDE]), (column * (SIDE + _GAP), y)
            )
    sheet.save(Path(out, f"crops-{variant}.png"), optimize=True)
    return {}


def _amplified(reference: Tensor, marked: Tensor) -> Tensor:
    return (128 + GAIN * (marked.int() - reference)).clamp(0, 255).byte()


def report(rows: list[Row]) -> list[str]:
    credit = "; ".join(f"{name} ({source})" for name, (_, source) in CROPS.items())
    return [
        f"Crops at 100%, at the default strength and 512². Pictures from scikit-image: {credit}.",
        *(f"![{VARIANTS[row['variant']].title}](crops-{row['variant']}.png)" for row in rows),
    ]


def plot(baselines: list[Row], robustness: list[Row], out: Path) -> str:
    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    for index, (title, bits, rows) in enumerate(contenders(baselines, robustness)):
        ours = rows[0]["task"] != "baseline"
        decibels, blind, colour = average(rows, "psnr"), rate(rows, "blind", HANDFUL), f"C{index}"
        axes.plot(decibels, blind, "o" if ours else "s", color=colour, label=f"{title} ({bits} bits)")
        if ours:
            known = rate(rows, "known", HANDFUL)
            axes.plot([decibels] * 2, [blind, known], ":o", color=colour, markevery=[1], fillstyle="none")
    axes.plot([], [], "ko", fillstyle="none", label="the same, with the ledger")
    axes.set(xlabel="PSNR, dB", ylabel=f"Exact messages over {len(HANDFUL)} edits, %", ylim=(-3, 103))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    figure.savefig(out / "robustness.png", dpi=110)
    return "![Robustness against fidelity](robustness.png)"
