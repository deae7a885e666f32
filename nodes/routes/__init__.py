"""What the editor asks of the server.

Anyone who can reach ComfyUI can call these, so none returns a secret, and none replaces or deletes a key.
"""

from server import PromptServer

from ..delivery import hide_recipients
from ..store import remove_secrets
from . import keys, pictures, records, runs
from .serving import of_fields, of_file


def add_routes() -> None:
    PromptServer.instance.add_on_prompt_handler(remove_secrets)
    PromptServer.instance.add_on_prompt_handler(hide_recipients)
    handlers = {
        "key/list": of_fields(keys.list_keys),
        "key/describe": of_fields(keys.describe_key),
        "key/new": of_fields(keys.new_key),
        "key/import": of_fields(keys.import_keys, keys.MAX_REQUEST),
        "key/history": of_fields(keys.history),
        "key/saved": of_fields(keys.saved),
        "key/rename": of_fields(keys.rename),
        "key/default": of_fields(keys.make_default),
        "key/credit": of_fields(keys.set_credit),
        "key/repair": of_fields(keys.repair_key),
        "key/forget": of_fields(keys.forget_message),
        "message/describe": of_fields(keys.describe_message),
        "record/list": of_fields(records.list_records),
        "record/thumbnail": of_fields(records.thumbnail),
        "record/delete": of_fields(records.delete),
        "record/stamp": of_fields(records.stamp),
        "record/add": of_file(records.add, pictures.MAX_UPLOAD),
        "run/describe": of_fields(runs.describe_run),
        "check": of_file(pictures.check, pictures.MAX_UPLOAD),
        "evidence": of_file(pictures.evidence, pictures.MAX_UPLOAD),
        "unzip": of_file(pictures.unzip, keys.MAX_REQUEST),
    }
    for route, handler in handlers.items():
        PromptServer.instance.routes.post(f"/grow/{route}")(handler)
