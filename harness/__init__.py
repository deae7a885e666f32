"""A real ComfyUI, a stand-in denoiser and a browser, for the tests, the benchmark and the demo."""
