"""Keeps the pictures that an error is about to keep from Save Image."""

import logging
import os
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args
from comfy_api.latest import io
from comfy_execution.utils import get_executing_context
from PIL import Image
from torch import Tensor

from ..grow_core import GrowError
from ..grow_core.media import credits_of, new_metadata, save_options, with_credits, without_names
from ..grow_core.signal.pixels import levels_of
from .images import with_alpha
from .store import KeyChoice, key_store

FOLDER, PREFIX = "GROW_rescued", "NOT_MARKED"
HIDDEN = [io.Hidden.prompt, io.Hidden.extra_pnginfo]  # so that a rescued file has its workflow and seed

# Each batch of the list that the running node is given, with its mask. The host owns the tensors.
_arrivals: list[tuple[weakref.ref[Tensor], weakref.ref[Tensor] | None]] = []


class Rescuing(io.ComfyNode):
    """A node that takes `image` and `mask`, and can stop a graph. Its schema asks for HIDDEN."""

    @classmethod
    def check_lazy_status(
        cls, image: Tensor | None = None, mask: Tensor | None = None, **_: Any
    ) -> list[str]:
        """The host calls this for every item of a list, before it calls `execute` for the first."""
        if not list_index():
            _arrivals.clear()
        if image is not None:
            _arrivals.append((weakref.ref(image), None if mask is None else weakref.ref(mask)))
        return []

    @classmethod
    @contextmanager
    def rescuing(
        cls,
        image: Tensor,
        mask: Tensor | None,
        saved: Collection[int] | None = None,
        key: KeyChoice | None = None,
    ) -> Iterator[None]:
        """A node that saves as it goes keeps `saved` up to date with the pictures that need no rescue."""

        def rescue() -> str:
            metadata = new_metadata("PNG", graphs_of(cls))
            with suppress(GrowError):  # the key may be what failed
                metadata = with_credits(metadata, credits_of(key.load().credit)) if key else metadata
            return _rescue(image, mask, saved, save_options(metadata))

        try:
            yield
        except GrowError as error:
            item = f"Item {list_index() + 1} of the list. " if len(_whole_list(image, mask)) > 1 else ""
            raise type(error)(f"{item}{error} {rescue()}".strip()) from None
        except (OSError, RuntimeError, MemoryError):
            logging.warning("GROW: %s", rescue())
            raise


def graphs_of(node: type[io.ComfyNode]) -> dict[str, Any]:
    """What Save Image would embed."""
    if args.disable_metadata or node.hidden is None:
        return {}
    prompt = {"prompt": node.hidden.prompt} if node.hidden.prompt else {}
    return key_store().without_secrets(without_names(prompt | (node.hidden.extra_pnginfo or {})))


def list_index() -> int:
    context = get_executing_context()
    return (context and context.list_index) or 0


def _whole_list(image: Tensor, mask: Tensor | None) -> list[tuple[Tensor, Tensor | None]]:
    """Each batch once: the host repeats one to match a longer list of keys."""
    alive = [
        (batch, None if cover is None else cover())
        for ref, cover in _arrivals
        if (batch := ref()) is not None
    ]
    batches = {id(batch): (batch, cover) for batch, cover in alive}
    return list(batches.values()) if id(image) in batches else [(image, mask)]


def _rescue(
    image: Tensor, mask: Tensor | None, saved: Collection[int] | None, options: dict[str, Any]
) -> str:
    """Says where the pictures are."""
    batches = _whole_list(image, mask)
    if saved is not None:  # and so were the items before this one
        batches = list(dropwhile(lambda each: each[0] is not image, batches))
    try:
        names = [
            name
            for batch, cover in batches
            if batch.ndim == 4
            for name in _save(batch, cover, saved if saved and batch is image else (), options)
        ]
    except OSError as error:
        return f"The pictures that reached this node could not be kept: {error}"
    if not names:
        return ""
    first = Path(folder_paths.get_output_directory(), FOLDER, names[0])
    others = f" and the {len(names) - 1} after it" if len(names) > 1 else ""
    return f"What {'reached this node' if saved is None else 'was not marked'} is kept as {first}{others}."


def _save(
    image: Tensor, mask: Tensor | None, skip: Collection[int], options: dict[str, Any]
) -> Iterator[str]:
    try:
        image = with_alpha(image, mask)
    except GrowError:
        logging.warning("GROW: the mask does not fit, so the pictures are kept without it.")
    for picture in (each for index, each in enumerate(image) if index not in skip):
        path, _ = free_name(f"{FOLDER}/{PREFIX}", "png")
        levels = levels_of(picture.nan_to_num()).byte()  # truncated, as Save Image does
        Image.fromarray(levels.squeeze(2).cpu().numpy()).save(path, **options)
        yield path.name


def free_name(prefix: str, suffix: str, width: int = 0, height: int = 0) -> tuple[Path, str]:
    """A path in the output folder, numbered as Save Image would, and its subfolder."""
    root = folder_paths.get_output_directory()
    folder, stem, counter, subfolder, _ = folder_paths.get_save_image_path(prefix, root, width, height)
    while os.path.lexists(path := Path(folder, f"{stem}_{counter:05}_.{suffix}")):
        counter += 1
    return path, subfolder
