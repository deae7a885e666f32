"""Marks existing files into a folder. The command line, GROW Mark Files and Python share it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..clips.marked_clip import plan_copy, save_marked_clip
from ..clips.marking import check_clip
from ..embed.mark import check_strength, keys_beside, make_mark
from ..embed.picture import check_markable
from ..errors import GrowError
from ..format.payload import normalise, to_word
from ..keys.key import Key
from ..media.clips import ANIMATION_FORMATS, VIDEO_FORMATS, is_animation, is_clip, open_clip
from ..media.decoding import Picture, sha256_of
from ..media.disclosure import settings_of
from ..media.pictures import OUTPUT_FORMATS, check_output, open_picture
from ..reading.pipeline import read_picture
from ..vae import Vae
from .inputs import Failure, Inputs
from .marked_file import save_marked
from .outcomes import Outcome, check_manifest, write_manifest
from .recipients import labels_of, mentions, without_name

_REPLACE = "To replace it, turn on replace_outdated (at the command line, --replace-outdated)."


@dataclass(frozen=True)
class Task:
    source: Path
    copy: Path
    message: str
    make_folder: bool = True


@dataclass(frozen=True)
class Delivery:
    key: Key | Callable[[], Key]  # or what makes it, which is called only for a file that can be marked
    message: str = ""
    recipients: Sequence[str] = ()  # each gets a folder of copies, with their name in the message's place
    strength: float = 1.0
    vae: Vae | None = None
    replace_outdated: bool = False
    force: bool = False  # replaces any file but an original
    dry_run: bool = False
    device: torch.device | None = None
    cancel: Callable[[], None] = lambda: None
    progress: Callable[[], object] = lambda: None  # called after each frame of a clip

    def plan(self, inputs: Inputs, folder: Path) -> list[Task | Outcome]:
        """A task for each file and each message, and what is already known of the rest. It writes nothing."""
        check_strength(self.strength)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise GrowError(f"{folder} is a file. Give a folder for the marked copies.")
        labels = labels_of(self.recipients, os.listdir(folder) if os.path.isdir(folder) else ())
        if self.recipients and not labels:
            raise GrowError("The list of recipients is empty.")
        folders = {name: folder / label for name, label in (labels or {normalise(self.message): ""}).items()}
        found, earlier = list(_named(inputs, folder)), self._earlier_names()
        originals = {os.path.realpath(source) for source, _ in found if isinstance(source, Path)}
        tasks: list[Task | Outcome] = []
        sources: dict[str, Path] = {}
        for source, name in found:
            if isinstance(source, Failure):
                tasks.append(Outcome("failed", source.path, problem=source.reason))
                continue
            name = self._without_names(name, source, earlier)
            for message, place in folders.items():
                copy, problem = place / name, ""
                if os.path.realpath(copy) in originals:
                    problem = f"{copy} is an original, which is never overwritten."
                elif (first := sources.setdefault(str(copy).casefold(), source)) != source:
                    problem = f"{source} and {first} would both be {copy}. Rename one."
                tasks.append(
                    Outcome("failed", source, copy, message, problem)
                    if problem
                    else Task(source, copy, message)
                )
        tasks += [
            Outcome("skipped", each.path, problem=f"Skipped {each.path}. {each.reason}")
            for each in inputs.skips
        ]
        if all(map(os.path.isdir, inputs.paths)):
            tasks += self._orphans(
                folders, lambda copy: str(copy).casefold() in sources or os.path.realpath(copy) in originals
            )
        return list(dict.fromkeys(tasks))

    def perform(self, task: Task | Outcome) -> Outcome:
        """No one file ends the run."""
        if isinstance(task, Outcome):
            return task
        outcome = Outcome("marked", task.source, task.copy, task.message)
        try:
            if not self.force and os.path.isfile(task.copy) and os.path.isfile(task.source):
                earlier = self._judge(task, outcome)
                if earlier.state != "outdated" or not self.replace_outdated:
                    return earlier
                return self._mark(task, replace(outcome, notes=("It replaces an outdated copy.",)), True)
            return self._mark(task, outcome, self.force)
        except (GrowError, OSError, MemoryError, RuntimeError, ValueError) as error:
            return replace(outcome, state="failed", problem=Failure.of(task.source, error).reason)

    def _mark(self, task: Task, outcome: Outcome, force: bool) -> Outcome:
        """Bad input is refused first, so that it makes no key and no ledger entry."""
        with (
            open_clip(task.source)
            if is_clip(task.source)
            else nullcontext(open_picture(task.source)) as source
        ):
            if isinstance(source, Picture):
                check_markable(source.pixels, self.strength)
            else:
                check_clip(source, self.strength, self.vae)
            if self.dry_run:
                return replace(outcome, state="to mark")
            if task.make_folder:
                task.copy.parent.mkdir(parents=True, exist_ok=True)
            check: Any = check_output if isinstance(source, Picture) else plan_copy
            check(source, task.copy, force)
            key = self.key if isinstance(self.key, Key) else self.key()
            mark = make_mark(key, task.message, bool(self.recipients))
            saved = (
                save_marked(source, mark, task.copy, self.strength, self.vae, force, self.device)
                if isinstance(source, Picture)
                else save_marked_clip(
                    source,
                    mark,
                    task.copy,
                    self.strength,
                    force,
                    self.device,
                    self.cancel,
                    None,
                    self.progress,
                )
            )
        return replace(outcome, sha256=_sha256(task.copy), psnr=saved.psnr, notes=outcome.notes + saved.notes)

    def _judge(self, task: Task, outcome: Outcome) -> Outcome:
        """A file that is already there is current only if the record says that it was made from this one."""
        outcome, key = replace(outcome, sha256=_sha256(task.copy)), self.key
        if not isinstance(key, Key) or not (entries := key.record.with_hash(outcome.sha256)):
            raise GrowError(
                f"{task.copy} exists, and is not a copy on this key's record. "
                "Move it, or replace it at the command line with --force."
            )
        source = _sha256(task.source)
        wanted = to_word(key, task.message), settings_of(key, bool(self.recipients), self.strength)
        made = {(each.word, each.settings) for each in entries if each.source_sha256 == source}
        if wanted in made:
            return replace(outcome, state="already done")
        if made:
            cause = "it was made with another message, strength or credit"
        elif any(each.source_sha256 for each in entries):
            cause = f"{task.source} has changed since it was made"
        else:
            cause = "the record does not say what it was made from"
        return replace(outcome, state="outdated", problem=f"{task.copy} is outdated: {cause}. {_REPLACE}")

    def _orphans(self, folders: dict[str, Path], is_known: Callable[[Path], bool]) -> Iterator[Outcome]:
        """The recorded copies that these folders still hold, of files that are no longer among the inputs."""
        if not isinstance(key := self.key, Key):
            return
        for message, folder in folders.items():
            for copy in (each for each in Inputs([folder]) if isinstance(each, Path) and not is_known(each)):
                with suppress(OSError):
                    sha256, word = _sha256(copy), to_word(key, message)
                    if any(each.word == word for each in key.record.with_hash(sha256)):
                        problem = f"{copy} has no original among these files. Delete it if it should go."
                        yield Outcome("without original", None, copy, message, problem, sha256)

    def _earlier_names(self) -> set[str]:
        """The messages that a copy's name must not hold: for a recipient any, or else recipients'."""
        keys = keys_beside(self.key) if isinstance(self.key, Key) else []
        entries = (entry for key in keys for entry in key.ledger.entries().values())
        return {entry.text for entry in entries if entry.text and (entry.recipient or self.recipients)}

    def _without_names(self, name: Path, source: Path, earlier: set[str]) -> Path:
        """Only of those that the picture is marked with: "rose.png" need not be Rose's."""
        if isinstance(self.key, Key) and mentions(name, earlier):
            with suppress(GrowError):  # marking says why
                picture = open_picture(source)
                reading = read_picture(
                    picture.pixels, keys_beside(self.key), alpha=picture.opacity, works=False
                )
                for message in earlier.intersection(reading.messages):
                    *folders, stem = (without_name(part, message) for part in (*name.parts[:-1], name.stem))
                    name = Path(*folders, f"{stem or 'picture'}{name.suffix}")
        return name


def mark_files(
    sources: Iterable[Path | str],
    folder: Path | str,
    key: Key,
    manifest: Path | str | None = None,
    **settings: Any,
) -> list[Outcome]:
    """As the `mark` command does. `settings` are the fields of Delivery."""
    delivery = Delivery(key, **settings)
    if manifest is not None:
        check_manifest(Path(manifest))
    outcomes = list(map(delivery.perform, delivery.plan(Inputs(sources), Path(folder))))
    if manifest is not None:
        write_manifest(outcomes, Path(manifest))
    return outcomes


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
    formats, usual = OUTPUT_FORMATS, "png"
    if is_clip(source):
        formats, usual = (ANIMATION_FORMATS, "webp") if is_animation(source) else (VIDEO_FORMATS, "mp4")
    return name if name.suffix.lower() in formats else Path(f"{name}.{usual}")


def _sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return sha256_of(file)
