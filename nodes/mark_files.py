"""GROW Mark Files."""

import secrets
from pathlib import Path
from typing import Any

import comfy.utils
import folder_paths
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io, ui

from ..grow_core import Delivery, GrowError, Outcome
from ..grow_core.delivery import Failure, Inputs, Task, check_manifest, summary, write_manifest
from .delivery import check_texts, choice_of, inside, message_inputs, optional_key
from .notices import Notice, Say, Status
from .sockets import CATEGORY
from .store import KeyChoice, key_store

_MOST_SHOWN = 16  # previews
_PREVIEWED = (".png", ".jpg", ".jpeg", ".webp", ".avif")


class GROWMarkFiles(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWMarkFiles",
            display_name="GROW Mark Files",
            category=CATEGORY,
            description="Marks pictures and clips in ComfyUI's input folder, and keeps their names, colour "
            "profiles and copyright fields. The originals are not changed.",
            is_output_node=True,
            inputs=[
                io.String.Input(
                    "source",
                    default="",
                    placeholder="A file or folder in ComfyUI's input folder",
                    tooltip="Such as 'portfolio', 'cat.jpg' or '*.png'. A dot means the whole folder.",
                ),
                io.String.Input(
                    "destination",
                    default="GROW_marked",
                    tooltip="A folder in ComfyUI's output folder. Copies that are already there are kept.",
                ),
                *message_inputs("If empty, GROW Key's."),
                optional_key(),
                io.Boolean.Input(
                    "replace_outdated",
                    optional=True,
                    default=False,
                    tooltip="Replaces the copies whose original, message, strength or credit has changed.",
                ),
                io.Boolean.Input(
                    "dry_run",
                    optional=True,
                    default=False,
                    tooltip="Says what would be done, and marks nothing.",
                ),
                io.String.Input(
                    "manifest",
                    optional=True,
                    default="",
                    placeholder="A name such as delivery.csv (optional)",
                    tooltip="A table of who got which copy goes to this file, in ComfyUI's output folder.",
                ),
            ],
            outputs=[],
        )

    @classmethod
    def validate_inputs(cls, message: str | None = None, recipients: str | None = None) -> bool | str:
        try:
            check_texts(message, recipients)
        except GrowError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return secrets.token_hex(8)  # files come and go, and a run passes over those that are done

    @classmethod
    def execute(
        cls,
        source: str,
        destination: str,
        message: str,
        recipients: str,
        strength: float,
        key: KeyChoice | None = None,
        replace_outdated: bool = False,
        dry_run: bool = False,
        manifest: str = "",
    ) -> io.NodeOutput:
        choice, names = choice_of(key, message), list(check_texts(message, recipients))
        inputs, output = _inputs(source), folder_paths.get_output_directory()
        folder = inside(output, destination, "destination")
        if table := manifest.strip() and inside(output, manifest, "manifest"):
            check_manifest(table)
        with Status() as status:
            delivery = Delivery(
                choice.load() if key_store().has(choice.name) else lambda: choice.key(status.say),
                choice.message,
                names,
                strength,
                replace_outdated=replace_outdated,
                dry_run=dry_run,
                device=get_torch_device(),
                cancel=throw_exception_if_processing_interrupted,
            )
            tasks = delivery.plan(inputs, folder)
            progress, outcomes = comfy.utils.ProgressBar(len(tasks)), []
            for task in tasks:
                delivery.cancel()
                outcomes.append(delivery.perform(_confined(task) if isinstance(task, Task) else task))
                progress.update(1)
            if table:
                write_manifest(outcomes, table)
            _report(outcomes, folder, status.say)
            return io.NodeOutput(ui={"images": _previews(outcomes), **status.ui})


def _inputs(source: str) -> Inputs:
    root = folder_paths.get_input_directory()
    if not source.strip():
        raise GrowError(f"Put your pictures in {root}, and type the name of a file or folder in 'source'.")
    inputs = Inputs([inside(root, source, "source")])
    for path in inputs.paths:
        inside(root, path, "source")
    return inputs


def _confined(task: Task) -> Task | Outcome:
    try:
        inside(folder_paths.get_input_directory(), task.source, "source")
        inside(folder_paths.get_output_directory(), task.copy, "destination")
    except GrowError as error:
        return Outcome("failed", task.source, task.copy, task.message, Failure.of(task.source, error).reason)
    return task


def _report(outcomes: list[Outcome], folder: Path, say: Say) -> None:
    """Every file by name, with those that need attention first."""
    problems = list(dict.fromkeys(each.problem for each in outcomes if each.problem))
    if all(each.problem for each in outcomes):
        raise GrowError(" ".join(["No file was marked.", *(problems or ["The folder is empty."])]))
    # Systems scatter hidden files, such as .DS_Store, which should not turn the card amber.
    hidden = all(
        each.state == "skipped" and Path(each.source or "").match(".*") for each in outcomes if each.problem
    )
    where = "Copies will be" if any(each.state == "to mark" for each in outcomes) else "The copies are"
    say(Notice("ok" if hidden else "warning", _short(f"{summary(outcomes)} {where} in {folder}.")))
    for problem in problems:
        say(Notice("info" if hidden else "warning", _short(problem)))
    for each in (each for each in outcomes if not each.problem):
        whose = f"“{each.message}”" if each.message else "no message"
        say(Notice("info", " ".join([f"{_short(str(each.copy))}: {each.state}, with {whose}.", *each.notes])))


def _short(text: str) -> str:
    """With paths from the host's own folders."""
    folders = {"input": folder_paths.get_input_directory(), "output": folder_paths.get_output_directory()}
    for name, folder in folders.items():
        text = text.replace(folder, name)
    return text


def _previews(outcomes: list[Outcome]) -> list[ui.SavedResult]:
    copies = (each.copy for each in outcomes if each.copy and each.state in ("marked", "already done"))
    paths = [copy.relative_to(folder_paths.get_output_directory()) for copy in copies]
    return [
        ui.SavedResult(path.name, "" if path.parent == Path() else str(path.parent), io.FolderType.output)
        for path in paths
        if path.suffix.lower() in _PREVIEWED
    ][:_MOST_SHOWN]
