"""What the pack registers with the host."""

from comfy_api.latest import ComfyExtension, io

from .extract import GROWExtract
from .extract_video import GROWExtractVideo
from .key import GROWKey
from .mark_files import GROWMarkFiles
from .mark_image import GROWMarkImage
from .mark_video import GROWMarkVideo
from .model_patch import GROWModelPatch
from .routes import add_routes
from .sampler import GROWGuidedKSampler
from .save_image import GROWSaveImage
from .stress_test import GROWStressTest


class GrowExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_routes()  # not in `on_load`, which the oldest host never calls
        return [
            GROWKey,
            GROWGuidedKSampler,
            GROWModelPatch,
            GROWMarkImage,
            GROWExtract,
            GROWStressTest,
            GROWSaveImage,
            GROWMarkFiles,
            GROWMarkVideo,
            GROWExtractVideo,
        ]
