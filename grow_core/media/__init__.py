"""Stills, video, metadata and workflows, to and from tensors."""
