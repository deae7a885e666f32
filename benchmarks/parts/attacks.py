"""Averaging and copying attacks, on pictures that share one key and one message."""

from pathlib import Path

import torch
from torch import Tensor

from grow_core import read_picture
from grow_core.signal.measures import psnr
from grow_core.signal.whitening import luma

from ..jobs import Job, Plan, Row
from ..marking import VARIANTS, Pair, mark_for, pair_for, to_bytes
from ..tables import figure, mean, table

_SUBTRACTED, _ADDED = "Mean subtracted from a marked picture", "Mean added to an unmarked one"


def jobs(plan: Plan) -> list[Job]:
    image, sampler = (
        Job(averaging, vae="sd15", variant=v, pictures=plan.some()) for v in ("image", "sampler")
    )
    sampler.optional = True  # a decode for every picture
    return [image, sampler] if len(plan.some()) > 1 else []


def averaging(vae: str, variant: str, pictures: list[Path]) -> Row:
    mark = mark_for("one key for all")
    pairs = [pair for picture in pictures if (pair := pair_for(vae, variant, picture, mark))]
    residuals = [(pair.marked.float() - pair.reference) / 255 for pair in pairs]
    results: dict[str, list[Row]] = {}
    for index, pair in enumerate(pairs if len(pairs) > 1 else []):
        others = residuals[index + 1 :] + residuals[:index]
        for name, (victim, change) in _attacks(pair, residuals[index], others).items():
            attacked = to_bytes(victim / 255 + change)
            reading = read_picture(attacked, mark.key)
            result = {"found": reading.found, "known": mark.message in reading.messages}
            results.setdefault(name, []).append(result | {"psnr": psnr(victim / 255, attacked / 255)})
    return {"marked": len(pairs), "attacks": results}


def _attacks(pair: Pair, own: Tensor, others: list[Tensor]) -> dict[str, tuple[Tensor, Tensor]]:
    """The picture attacked, and what is added to it."""
    plain = torch.stack(others).mean(0)
    template = torch.stack([aligned(other, others[0]) for other in others]).mean(0)
    return {
        _SUBTRACTED: (pair.marked, -plain),
        _ADDED: (pair.reference, plain),
        "Mean added, amplified to a true residual's size": (pair.reference, plain * own.std() / plain.std()),
        "Aligned mean subtracted": (pair.marked, -aligned(template, own)),
        "Aligned mean added": (pair.reference, template),
        "One picture's residual added": (pair.reference, others[0]),
    }


def aligned(residual: Tensor, target: Tensor) -> Tensor:
    """Rolled to where its signs agree best with the target's. It takes no key."""
    first, second = (torch.fft.rfft2(luma(each).sign()) for each in (target, residual))
    agreement = torch.fft.irfft2(first * second.conj(), residual.shape[1:])
    return residual.roll(divmod(int(agreement.argmax()), residual.shape[2]), (1, 2))


def report(rows: list[Row]) -> list[str]:
    blocks = [
        "Each picture in turn is attacked with the true residuals of all the others, at 512². Alignment is "
        "by cross-correlation, with no key; to subtract, the attacker is also given the victim's true shift."
    ]
    for row in rows:
        lines = [[name, *_cells(name, results)] for name, results in row["attacks"].items()]
        title = f"{VARIANTS[row['variant']].title}, {row['marked']} pictures"
        blocks.append(table([title, "Mark found", "Message read", "PSNR of the attack"], lines))
    return blocks


def _cells(name: str, results: list[Row]) -> list[str]:
    found, known, decibels = (mean(each[kind] for each in results) for kind in ("found", "known", "psnr"))
    return [
        figure(100 * found, 0, "%", most=0 if name == _ADDED else None),
        figure(100 * known, 0, "%", least=100 if name == _SUBTRACTED else None),
        figure(decibels),
    ]
