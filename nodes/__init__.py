"""The nodes: thin adapters, and the only code that imports ComfyUI."""
