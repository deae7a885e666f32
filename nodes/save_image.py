"""GROW Save Image."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io, ui
from comfy_execution.utils import get_executing_context
from torch import Tensor

from ..grow_core import GrowError, Key, Mark, carried_mark, check_markable
from ..grow_core.delivery import encode_marked, without_name, write_marked
from ..grow_core.keys import DEFAULT_NAME
from ..grow_core.media import AI_LABEL, Picture, new_metadata, with_credits
from ..grow_core.signal.pixels import levels_of, store, strips
from .delivery import check_texts, choice_of, inside, message_inputs, optional_key
from .images import each_picture, mask_input
from .notices import Notice, Say, Status, marked, numbered
from .recording import running_origin
from .rescue import HIDDEN, Rescuing, free_name, graphs_of, list_index
from .sockets import CATEGORY
from .store import KeyChoice, key_store

_SUFFIXES = {"PNG": "png", "JPEG": "jpg", "WebP": "webp"}


@dataclass
class _Latest:
    """A node's latest run."""

    version: int = 0
    files: list[tuple[Path, Key, object]] = field(default_factory=list)  # with the key's credit then


_latest: defaultdict[str | None, _Latest] = defaultdict(_Latest)


class GROWSaveImage(Rescuing):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWSaveImage",
            display_name="GROW Save Image",
            category=CATEGORY,
            description="Use it in place of Save Image. It marks each picture, reads the mark back from the "
            "file, keeps a private record of it, and saves it.",
            is_output_node=True,
            inputs=[
                io.Image.Input("images", tooltip="The finished pictures, marked already or not."),
                io.String.Input(
                    "filename_prefix", default="ComfyUI", tooltip="The start of each name, as in Save Image."
                ),
                io.Combo.Input(
                    "format",
                    options=list(_SUFFIXES),
                    tooltip="PNG and WebP lose nothing. JPEG is smaller, and holds no workflow.",
                ),
                *message_inputs("If empty: GROW Key's, or else your own that the picture already carries."),
                io.Boolean.Input(
                    "ai_label",
                    default=False,
                    tooltip="Adds the label for AI-generated pictures, which some sites show. "
                    "When this is off, the choice in your key's credit applies.",
                ),
                optional_key(),
                mask_input("The file is then transparent too."),
            ],
            outputs=[],
            hidden=HIDDEN,
        )

    @classmethod
    def validate_inputs(
        cls, filename_prefix: str | None = None, message: str | None = None, recipients: str | None = None
    ) -> bool | str:
        """Refuses bad widgets when the graph is queued, not after the render. A linked one is None."""
        try:
            check_texts(message, recipients)
            _check_prefix(str(filename_prefix or ""))
        except GrowError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> int:
        """The host would otherwise say "Saved" from its cache, of files that are gone or out of date."""
        latest = _latest[_node_id()]
        if not all(_is_current(*each) for each in latest.files):
            latest.version, latest.files = latest.version + 1, []
        return latest.version

    @classmethod
    def check_lazy_status(
        cls, image: Tensor | None = None, mask: Tensor | None = None, **inputs: Any
    ) -> list[str]:
        return super().check_lazy_status(inputs.get("images"), mask)

    @classmethod
    def execute(
        cls,
        images: Tensor,
        filename_prefix: str,
        format: str,
        message: str,
        recipients: str,
        strength: float,
        ai_label: bool,
        key: KeyChoice | None = None,
        mask: Tensor | None = None,
    ) -> io.NodeOutput:
        done: set[int] = set()
        with Status() as status, cls.rescuing(images, mask, done, key or KeyChoice(DEFAULT_NAME, "")):
            choice, labels = choice_of(key, message), check_texts(message, recipients)
            saver = _Saver(
                _check_prefix(filename_prefix), format, strength, ai_label, {} if labels else graphs_of(cls)
            )
            if not list_index():
                _latest[_node_id()].files = []
            files, problems = [], []
            for index, (pixels, alpha) in enumerate(each_picture(images, mask)):
                say = _numbering(status.say, index, len(images))
                try:
                    check_markable(pixels, strength)
                    own = choice if key or choice.message or labels else _carried(pixels, alpha) or choice
                    for text, label in (labels or {own.message: ""}).items():
                        throw_exception_if_processing_interrupted()
                        mark = replace(own, message=text).mark(status.say, bool(labels))
                        files.append(saver.save(pixels, alpha, mark, label, index, say))
                    done.add(index)
                except GrowError as error:
                    problems.append(numbered(str(error), index, len(images)))
            if problems:
                saved = f" Marked and saved all the same: {', '.join(each.filename for each in files)}."
                raise GrowError(" ".join(problems) + saved * bool(files))
            return io.NodeOutput(ui={"images": files, **status.ui})


@dataclass(frozen=True)
class _Saver:
    prefix: str
    format: str
    strength: float
    ai_label: bool
    graphs: dict[str, Any]

    def save(
        self, pixels: Tensor, alpha: Tensor | None, mark: Mark, label: str, index: int, say: Say
    ) -> ui.SavedResult:
        picture, format = Picture(Path("the picture"), _bytes(pixels), alpha), self.format
        if format == "JPEG" and picture.transparent:
            say(Notice("warning", "JPEG cannot hold transparency, so this is saved as PNG."))
            format = "PNG"
        kind = format.upper()
        metadata = with_credits(new_metadata(kind, self.graphs), AI_LABEL if self.ai_label else {})
        picture = replace(picture, alpha=alpha if picture.transparent else None, metadata=metadata)
        file = encode_marked(picture, mark, kind, self.strength, device=get_torch_device())
        prefix = reduce(
            without_name, file.replaced if label else (), self.prefix.replace("%batch_num%", str(index))
        )
        name = "_".join(filter(None, [prefix, label]))
        path, subfolder = free_name(name, _SUFFIXES[format], pixels.shape[2], pixels.shape[1])
        write_marked(file, mark, path, running_origin())
        _latest[_node_id()].files.append((path, mark.key, mark.key.credit))
        saved = f"Saved {path.name}{' for this recipient' * mark.recipient}, with the key '{mark.key.name}'."
        say(Notice("ok", f"{marked(file.margin, mark)} {saved}", file.margin))
        for note in file.notes:
            say(Notice("info", note))
        return ui.SavedResult(path.name, subfolder, io.FolderType.output)


def _check_prefix(prefix: str) -> str:
    """By name alone, as the host does: users link folders for their output."""
    inside(folder_paths.get_output_directory(), prefix, "filename_prefix", follow_links=True)
    return prefix


def _numbering(say: Say, index: int, count: int) -> Say:
    return lambda notice: say(replace(notice, text=numbered(notice.text, index, count)))


def _bytes(pixels: Tensor) -> Tensor:
    out = torch.empty_like(pixels, dtype=torch.uint8, device="cpu")
    for rows in strips(pixels.shape[1]):
        store(levels_of(pixels[:, rows]).cpu(), out[:, rows])
    return out


def _carried(pixels: Tensor, alpha: Tensor | None) -> KeyChoice | None:
    """The key and message that a sampler upstream marked with. It is never a recipient's name."""
    mark = carried_mark(pixels, key_store().load_all()[0], alpha, get_torch_device())
    return KeyChoice(mark.key.name, mark.message) if mark else None


def _node_id() -> str | None:
    context = get_executing_context()
    return context and context.node_id


def _is_current(path: Path, key: Key, credit: object) -> bool:
    with suppress(GrowError):
        return path.exists() and key.credit == credit
    return False
