"""Draws a stress test as one labelled picture."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, ImageOps

from .trials import GAIN, LOST, MARK_ONLY, READ, UNTESTED, Comparison, Trial

_TILE, _CAPTION, _GAP, _HEADING = 280, 64, 20, 60
_GROUND, _PANEL, _INK, _QUIET = "#18191c", "#26282d", "#f1f2f4", "#a4a9b3"
_COLOURS = {READ: "#5fd08a", MARK_ONLY: "#f0b84c", LOST: "#f47b73", UNTESTED: _QUIET}


@dataclass(frozen=True)
class _Tile:
    picture: Image.Image
    title: str
    detail: str
    colour: str = _QUIET


def summary(trials: Sequence[Trial]) -> str:
    results = [trial.result for trial in trials]
    if UNTESTED in results:
        return "Not tested: no mark was found before any edit"
    text = f"The message survived {results.count(READ)} of {len(results)} edits"
    return f"{text}, and the mark alone {results.count(MARK_ONLY)} more" if MARK_ONLY in results else text


def fidelity(comparison: Comparison) -> str:
    if comparison.psnr == float("inf"):
        return "The original and the marked picture are identical"
    return f"The mark changes a pixel by about {255 / 10 ** (comparison.psnr / 20):.1f} of 255 levels"


def contact_sheet(trials: Sequence[Trial], comparison: Comparison | None = None) -> Image.Image:
    """Its size follows from the number of trials alone, so that the sheets of a batch stack."""
    columns = 4 if len(trials) <= 8 else 5
    tiles = [_Tile(t.preview, t.edit, t.result.capitalize(), _COLOURS[t.result]) for t in trials]
    sections = [_section(summary(trials), tiles, columns, _TILE)]
    if comparison:
        third = (sections[0].width - _GAP) // 3 - _GAP
        sections.append(_section(fidelity(comparison), _compared(comparison), 3, third))
    sheet = Image.new("RGB", (sections[0].width, sum(section.height for section in sections)), _GROUND)
    sheet.paste(sections[0])
    sheet.paste(sections[-1], (0, sheet.height - sections[-1].height))
    return sheet


def _compared(comparison: Comparison) -> list[_Tile]:
    return [
        _Tile(comparison.original, "Original", "Before marking"),
        _Tile(comparison.marked, "Marked", "As tested above"),
        _Tile(comparison.difference, "Difference", f"Amplified {GAIN} times; grey is no change"),
    ]


def _section(heading: str, tiles: Sequence[_Tile], columns: int, side: int) -> Image.Image:
    across, down = side + _GAP, side + _CAPTION + _GAP
    rows = -(-len(tiles) // columns)
    section = Image.new("RGB", (_GAP + columns * across, _HEADING + _GAP + rows * down), _GROUND)
    _write(section, heading, (_GAP, _HEADING - 6), 34, _INK)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        section.paste(_drawn(tile, side), (_GAP + column * across, _HEADING + _GAP + row * down))
    return section


def _drawn(tile: _Tile, side: int) -> Image.Image:
    drawn = Image.new("RGB", (side, side + _CAPTION), _PANEL)
    drawn.paste(ImageOps.pad(tile.picture, (side, side), Image.Resampling.LANCZOS, _PANEL))
    drawn.paste(tile.colour, (0, side, side, side + 4))
    _write(drawn, tile.title, (10, side + 28), 18, _INK)
    _write(drawn, tile.detail, (10, side + 53), 20, tile.colour)
    return drawn


def _write(image: Image.Image, text: str, baseline: tuple[int, int], size: int, colour: str) -> None:
    ImageDraw.Draw(image).text(baseline, text, colour, ImageFont.load_default(size), "ls")
