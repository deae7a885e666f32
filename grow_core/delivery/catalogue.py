"""Marks many existing files into a folder. The command line and GROW Mark Files share it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..clips.marked_clip import save_marked_clip
from ..clips.marking import check_clip
from ..clips.reading import read_clip
from ..detect.search import Cancel
from ..embed.copies import shrunk
from ..embed.mark import Mark
from ..embed.picture import check_markable
from ..embed.verification import survival
from ..errors import GrowError
from ..media.clips import ANIMATION_FORMATS, VIDEO_FORMATS, is_animation, is_clip, open_clip
from ..media.decoding import Picture
from ..media.pictures import OUTPUT_FORMATS, open_picture
from ..signal.clip import Clip
from ..vae import Vae
from .inputs import Failure, Inputs
from .marked_file import record_file, save_marked

_BLOCK = 32  # pixels, over which a mark averages out
_UNCHANGED = 4 / 255


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path
    message: str


@dataclass(frozen=True)
class Done:
    task: Task
    psnr: float | None  # None if an earlier run made it
    notes: tuple[str, ...] = ()


def plan(inputs: Inputs, folder: Path, subfolders: Mapping[str, str]) -> list[Task | Failure]:
    """A task for each picture and each message. `subfolders` has each message's, which may be ""."""
    if folder.exists() and not folder.is_dir():
        raise GrowError(f"{folder} is a file. Give a folder for the marked copies.")
    found = list(_named(inputs, folder))
    originals = {os.path.realpath(source) for source, _ in found if isinstance(source, Path)}
    tasks: list[Task | Failure] = []
    taken: dict[str, Path] = {}
    for source, name in found:
        if isinstance(source, Failure):
            tasks.append(source)
            continue
        for message, subfolder in subfolders.items():
            target = folder / subfolder / name
            if os.path.realpath(target) in originals:
                tasks.append(Failure(source, f"{target} is an original, which is never overwritten."))
            elif (first := taken.setdefault(os.path.normcase(target), source)) != source:
                tasks.append(Failure(source, f"{source} and {first} would both be {target}. Rename one."))
            else:
                tasks.append(Task(source, target, message))
    return list(dict.fromkeys(tasks))


def _named(inputs: Inputs, output: Path) -> Iterator[tuple[Path | Failure, Path]]:
    """Each picture, with its copy's name. Of several folders, each keeps its own name too."""
    out = output.resolve()
    for path in inputs.paths:
        is_folder = os.path.isdir(path)
        if is_folder and path.resolve() == out:
            raise GrowError(
                f"{output} holds the originals, which are never overwritten. Give another folder."
            )
        top = Path(path.resolve().name if len(inputs.paths) > 1 else "")
        holds_output = is_folder and out.is_relative_to(path.resolve())
        for source in inputs.below(path):
            if isinstance(source, Failure):
                yield source, Path()
            elif not (holds_output and source.parent.resolve().is_relative_to(out)):
                name = top / source.relative_to(path) if is_folder else Path(source.name)
                yield source, _writable(name, source)


def _writable(name: Path, source: Path) -> Path:
    """With an ending that the copy can be written under."""
    if not is_clip(source):
        return name if name.suffix.lower() in OUTPUT_FORMATS else Path(f"{name}.png")
    formats, usual = (ANIMATION_FORMATS, "webp") if is_animation(source) else (VIDEO_FORMATS, "mp4")
    return name if name.suffix.lower() in formats else Path(f"{name}.{usual}")


def perform(
    task: Task | Failure,
    mark_for: Callable[[str], Mark],
    strength: float = 1.0,
    vae: Vae | None = None,
    force: bool = False,
    device: torch.device | None = None,
    cancel: Cancel = lambda: None,
) -> Done | Failure:
    """`mark_for` is called only for a picture that is fit to be marked."""
    if isinstance(task, Failure):
        return task
    try:
        if is_clip(task.source):
            return _perform_clip(task, mark_for, strength, vae, force, device, cancel)
        picture = open_picture(task.source)
        check_markable(picture.pixels, strength)
        mark = mark_for(task.message)
        if not force and os.path.lexists(task.target):
            return _resumed(task, picture, mark, device)
        task.target.parent.mkdir(parents=True, exist_ok=True)
        saved = save_marked(picture, mark, task.target, strength, vae, force, device)
        return Done(task, saved.psnr, saved.notes)
    except (GrowError, OSError, MemoryError, RuntimeError, ValueError) as error:  # no one file ends the run
        return Failure.of(task.source, error)


def _perform_clip(
    task: Task,
    mark_for: Callable[[str], Mark],
    strength: float,
    vae: Vae | None,
    force: bool,
    device: torch.device | None,
    cancel: Cancel,
) -> Done:
    with open_clip(task.source) as clip:
        check_clip(clip, strength, vae)
        mark = mark_for(task.message)
        if not force and os.path.lexists(task.target):
            return _resumed_clip(task, clip, mark)
        task.target.parent.mkdir(parents=True, exist_ok=True)
        saved = save_marked_clip(clip, mark, task.target, strength, force, device, cancel)
    return Done(task, saved.psnr, saved.notes)


def _resumed_clip(task: Task, clip: Clip, mark: Mark) -> Done:
    with open_clip(task.target) as copy:
        times = (clip.duration * share for share in (0.1, 0.5, 0.9))
        pairs = ((clip.picture(clip.at(time)), copy.picture(copy.at(time))) for time in times)
        same = abs(clip.duration - copy.duration) < 0.1 and all(_alike(*pair) for pair in pairs)
        if not same or read_clip(copy, mark.key, works=False).messages != [mark.message]:
            raise _another(task, "clip")
    return Done(task, None)


def _another(task: Task, noun: str) -> GrowError:
    return GrowError(
        f"{task.target} exists, and is not this {noun} with this mark. Move it, or give another folder."
    )


def _resumed(task: Task, picture: Picture, mark: Mark, device: torch.device | None) -> Done:
    """A file that is already there counts only if it is this picture, and reads as this message."""
    copy = open_picture(task.target)
    same = _alike(picture.pixels, copy.pixels, (picture.opacity, copy.opacity))
    if not (same and survival(copy.pixels, mark, copy.opacity, device).marked):
        raise _another(task, "picture")
    record_file(copy, mark, task.target.read_bytes())
    return Done(task, None)


def _alike(first: Tensor, second: Tensor, alphas: tuple[Tensor | None, ...] = (None, None)) -> bool:
    if first.shape != second.shape:
        return False
    one, other = (F.avg_pool2d(shrunk(*each), _BLOCK) for each in zip((first, second), alphas, strict=True))
    return bool((one - other).abs().max() < _UNCHANGED)


def summary(outcomes: Iterable[Done | Failure]) -> str:
    outcomes = list(outcomes)
    done = [each for each in outcomes if isinstance(each, Done)]
    earlier = sum(each.psnr is None for each in done)
    return f"{len(done) - earlier:,} marked, {earlier:,} already done, {len(outcomes) - len(done):,} failed."
