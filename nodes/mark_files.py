"""GROW Mark Files."""

import secrets
from pathlib import Path
from typing import Any

import comfy.utils
import folder_paths
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io, ui

from ..grow_core import GrowError
from ..grow_core.delivery.catalogue import Done, Task, perform, plan, summary
from ..grow_core.delivery.inputs import Failure, Inputs
from .delivery import check_texts, choices, inside, message_inputs, optional_key
from .notices import Notice, Say, Status
from .sockets import CATEGORY
from .store import KeyChoice

_MOST_SHOWN = 16  # previews, and causes in an error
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
    ) -> io.NodeOutput:
        copies = choices(key, message, recipients)
        tasks = _tasks(source, destination, {choice.message: label for choice, label in copies.items()})
        with Status() as status:
            marks = {choice.message: choice.mark(status.say) for choice in copies}
            progress, outcomes = comfy.utils.ProgressBar(len(tasks)), []
            device, cancel = get_torch_device(), throw_exception_if_processing_interrupted
            for task in tasks:
                cancel()
                outcomes.append(perform(task, marks.__getitem__, strength, device=device, cancel=cancel))
                progress.update(1)
            done = _report(outcomes, status.say)
            return io.NodeOutput(ui={"images": _previews(done), **status.ui})


def _tasks(source: str, destination: str, subfolders: dict[str, str]) -> list[Task | Failure]:
    root = folder_paths.get_input_directory()
    if not source.strip():
        raise GrowError(f"Put your pictures in {root}, and type the name of a file or folder in 'source'.")
    inputs = Inputs([inside(root, source, "source")])
    for path in inputs.paths:
        inside(root, path, "source")
    folder = inside(folder_paths.get_output_directory(), destination, "destination")
    if not (tasks := plan(inputs, folder, subfolders)):
        raise GrowError(f"Found no pictures in {inputs.paths[0]}.")
    return [_confined(task) if isinstance(task, Task) else task for task in tasks]


def _confined(task: Task) -> Task | Failure:
    try:
        inside(folder_paths.get_input_directory(), task.source, "source")
        inside(folder_paths.get_output_directory(), task.target, "destination")
    except GrowError as error:
        return Failure.of(task.source, error)
    return task


def _report(outcomes: list[Done | Failure], say: Say) -> list[Done]:
    done = [each for each in outcomes if isinstance(each, Done)]
    reasons = list(dict.fromkeys(each.reason for each in outcomes if isinstance(each, Failure)))
    if not done:
        raise GrowError(" ".join(["No file was marked.", *reasons[:_MOST_SHOWN]]))
    say(Notice("warning" if reasons else "ok", summary(outcomes)))
    for reason in reasons:
        say(Notice("warning", f"Not marked: {reason}"))
    for note in dict.fromkeys(note for each in done for note in each.notes):
        first, *others = (each.task.target.name for each in done if note in each.notes)
        say(Notice("info", f"{first}{f' and {len(others):,} more' if others else ''}: {note}"))
    return done


def _previews(done: list[Done]) -> list[ui.SavedResult]:
    paths = [each.task.target.relative_to(folder_paths.get_output_directory()) for each in done]
    return [
        ui.SavedResult(path.name, "" if path.parent == Path() else str(path.parent), io.FolderType.output)
        for path in paths
        if path.suffix.lower() in _PREVIEWED
    ][:_MOST_SHOWN]
