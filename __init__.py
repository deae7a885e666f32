"""GROW for ComfyUI: the entry point."""

from typing import Any

WEB_DIRECTORY = "./web"


async def comfy_entrypoint() -> Any:
    # Not at the top: tools that import this file outside ComfyUI give it no package.
    from .nodes.extension import GrowExtension

    return GrowExtension()
