"""A node pack for tests alone: stand-ins for the models that are too large to test with."""


async def comfy_entrypoint():
    from .extension import StandIns  # here, so that `posterior` imports without ComfyUI

    return StandIns()
