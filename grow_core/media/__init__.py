"""Stills, video, metadata and workflows, to and from tensors. These names are for the nodes."""

# ruff: noqa: F401

from .clips import decode_clip, holds_clip, other_video
from .credit import AI_LABEL, credits_of, with_credits
from .decoding import Picture, decode_picture
from .embedded import new_metadata
from .metadata import save_options
from .workflows import loaded_name, prompt_and_seed, without_names
