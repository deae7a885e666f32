"""A node pack for tests alone: small denoisers, and stand-ins for models too large to test with."""


async def comfy_entrypoint():
    from .extension import StandIns  # here, so that `posterior` imports without ComfyUI

    return StandIns()
