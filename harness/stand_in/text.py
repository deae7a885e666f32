"""Conditioning without a text encoder."""

import zlib

import torch


def conditioning(shift=0.0):
    """Conditioning that moves the stand-in's centre by `shift`."""
    return [[torch.full((1, 1, 8), shift), {"pooled_output": torch.zeros(1, 8)}]]


class StandInClip:
    """Serves CLIP Text Encode. Each text has a slight shift of its own, and no text has none."""

    def tokenize(self, text):
        return text

    def encode_from_tokens_scheduled(self, text):
        return conditioning(0.01 * zlib.crc32(text.encode()) / 2**32)
