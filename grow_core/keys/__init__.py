"""Keys and all that they store: ledgers, credit and backups. These names are for the nodes."""

# ruff: noqa: F401

from ..format.payload import normalise, to_word, travels_whole
from .backup import Backup, note_facts, note_folder_copied, note_saved, problems_of, unsaved, write_backup
from .credit import Credit
from .history import Query, forget, plan_forgetting, search
from .keyfile import SECRET_BYTES, checksum
from .keystore import DEFAULT_NAME, key_name
from .leaks import PastedSecretError
from .restore import Imported, restore
from .salvage import repair
