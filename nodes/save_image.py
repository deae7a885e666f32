"""GROW Save Image."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy.model_management import get_torch_device, throw_exception_if_processing_interrupted
from comfy_api.latest import io, ui
from torch import Tensor

from ..grow_core import GrowError, Mark, read_picture
from ..grow_core.delivery.marked_file import encode_marked, write_marked
from ..grow_core.detect.locate import locate
from ..grow_core.embed.copies import shrunk
from ..grow_core.embed.picture import check_markable
from ..grow_core.embed.strips import levels_of, store
from ..grow_core.keys.keyring import load_all
from ..grow_core.media.decoding import Picture
from ..grow_core.media.embedded import new_metadata
from ..grow_core.signal.pixels import strips
from .delivery import check_texts, choices, inside, message_inputs, optional_key
from .images import each_picture, mask_input
from .notices import Notice, Say, Status, marked, numbered
from .recording import running_origin
from .rescue import HIDDEN, Rescuing, graphs_of
from .sockets import CATEGORY
from .store import KeyChoice, key_store

_SUFFIXES = {"PNG": "png", "JPEG": "jpg", "WebP": "webp"}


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
                *message_inputs("If empty: GROW Key's, or else the one that the picture already carries."),
                io.Boolean.Input(
                    "ai_label",
                    default=False,
                    tooltip="Adds the IPTC label for AI-generated pictures, which some sites show.",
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
        with Status() as status, cls.rescuing(images, mask, done):
            copies = choices(key, message, recipients)
            graphs = graphs_of(cls, [choice.message for choice in copies])
            saver = _Saver(_check_prefix(filename_prefix), format, strength, ai_label, graphs)
            follow = key is None and not message.strip() and not recipients.strip()
            files, problems = [], []
            for index, (pixels, alpha) in enumerate(each_picture(images, mask)):
                say = _numbering(status.say, index, len(images))
                try:
                    check_markable(pixels, strength)
                    carried = _carried(pixels) if follow else None
                    for choice, label in ({carried: ""} if carried else copies).items():
                        throw_exception_if_processing_interrupted()
                        files.append(saver.save(pixels, alpha, choice.mark(status.say), label, index, say))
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
        picture = replace(picture, metadata=new_metadata(kind, self.graphs, self.ai_label))
        file = encode_marked(picture, mark, kind, self.strength, device=get_torch_device())
        path, subfolder = self._free_name(label, index, pixels, _SUFFIXES[format])
        write_marked(file, mark, path, running_origin())
        whose = f"“{mark.message}”" if mark.message else "no message"
        say(
            Notice(
                "ok",
                f"{marked(file.margin)} Saved {path.name}, with the key '{mark.key.name}' and {whose}.",
                file.margin,
            )
        )
        return ui.SavedResult(path.name, subfolder, io.FolderType.output)

    def _free_name(self, label: str, index: int, pixels: Tensor, suffix: str) -> tuple[Path, str]:
        prefix = "_".join(filter(None, [self.prefix.replace("%batch_num%", str(index)), label]))
        folder, stem, counter, subfolder, _ = folder_paths.get_save_image_path(
            prefix, folder_paths.get_output_directory(), pixels.shape[2], pixels.shape[1]
        )
        while os.path.lexists(path := Path(folder, f"{stem}_{counter:05}_.{suffix}")):
            counter += 1
        return path, subfolder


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


def _carried(pixels: Tensor) -> KeyChoice | None:
    """The one key and message that a sampler upstream marked with, if there is one."""
    small, device = shrunk(pixels), get_torch_device()
    keys = [key for key in load_all(key_store())[0] if locate(small, key, device)]
    matches = read_picture(small, keys, device=device, works=False).matches if keys else ()
    found = {KeyChoice(match.key, match.message) for match in matches if match.message is not None}
    return found.pop() if len(found) == 1 else None
