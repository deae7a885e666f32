"""Marked copies of files and folders, for the artist or for recipients. These names are for the nodes."""

# ruff: noqa: F401

from .catalogue import Task
from .inputs import Failure, Inputs
from .marked_file import encode_marked, write_marked
from .outcomes import check_manifest, summary, write_manifest
from .recipients import labels_of, recipients_in, without_name
