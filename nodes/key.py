"""GROW Key."""

from comfy_api.latest import io

from ..grow_core import GrowError
from ..grow_core.keys import DEFAULT_NAME
from .sockets import CATEGORY, KeySocket
from .store import check_message, choose, key_version


class GROWKey(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GROWKey",
            display_name="GROW Key",
            category=CATEGORY,
            description="Chooses your key and the message to mark with. The secret never enters a workflow.",
            inputs=[
                io.String.Input(
                    "key_name",
                    default=DEFAULT_NAME,
                    tooltip="Which key to use. It is neither your own name, which goes in 'message', nor the "
                    "secret. 'default' is made the first time you mark a picture.",
                ),
                io.String.Input(
                    "message",
                    default="",
                    multiline=True,
                    placeholder="Your name or handle (optional)",
                    tooltip="Any text up to 1,000 characters; empty just means 'mine'. A handle of up to ten "
                    "characters is hidden in the picture itself. Your key remembers longer text. "
                    "Like every widget, it is saved in the PNG's workflow. Reading ignores it.",
                ),
            ],
            outputs=[KeySocket.Output(display_name="key", tooltip="For any other GROW node.")],
        )

    @classmethod
    def validate_inputs(cls, key_name: str | None = None, message: str | None = None) -> bool | str:
        """Refuses bad widgets when the graph is queued, not after the render. A linked one is None."""
        try:
            check_message(str(message or ""))
            if key_name is not None:
                choose(str(key_name), "")
        except GrowError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, key_name: str | None = None, message: str | None = None) -> str:
        return key_version(key_name)

    @classmethod
    def execute(cls, key_name: str, message: str) -> io.NodeOutput:
        return io.NodeOutput(choose(key_name, message))
