"""Test support: a real ComfyUI, as a server or in this process, and stand-ins for its models."""
