"""A real ComfyUI server on loopback, with the pack and the stand-in nodes installed."""

import atexit
import io
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import requests
from PIL import Image

from . import layout
from .graph import widget_defaults
from .install import comfyui_dir

# Users do not have grow_core installed, so an absolute import of it must fail here too.
NOT_INSTALLED = 'raise ImportError("Inside the pack, import grow_core relatively.")\n'
# Pytest's filters do not reach the server's process.
STRICT = f"""import warnings
for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=".*{layout.PACK_NAME}")
"""


@dataclass(frozen=True)
class Result:
    """How a graph ended. `history` is its /history entry, and is empty if the graph was refused."""

    history: dict
    error: dict | None = None  # the host's report of a refusal, a failure or an interruption
    interrupted: bool = False

    @property
    def message(self):
        return self.error.get("exception_message", str(self.error)) if self.error else ""

    def output(self, node):
        """What a node, or the node of that id, sent to the editor."""
        return self.history["outputs"][getattr(node, "id", node)]


class Server:
    """Use as a context manager. `base` holds all the server's files, and may be used again."""

    def __init__(self, base, *arguments, cpu=True):
        self.base = Path(base).resolve()
        self.arguments = [*layout.arguments(self.base, cpu), *arguments]
        if front_end := os.environ.get("COMFYUI_FRONT_END"):  # a folder that holds index.html
            self.arguments += ["--front-end-root", str(Path(front_end).resolve())]
        self.http = requests.Session()
        self.http.trust_env = False  # no proxy for loopback
        layout.prepare(self.base)
        (self.base / "shadow").mkdir(exist_ok=True)
        (self.base / "shadow" / "grow_core.py").write_text(NOT_INSTALLED)
        (self.base / "shadow" / "sitecustomize.py").write_text(STRICT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        port = _free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = self._launch(port)
        atexit.register(self.stop)
        try:
            self._poll(lambda: "To see the GUI go to" in self.log, timeout=300)
            self.node_info = self.get("/object_info").json()
        except BaseException:
            self.stop()
            raise

    def _launch(self, port):
        command = [sys.executable, comfyui_dir() / "main.py", "--listen", "127.0.0.1", "--port", str(port)]
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(self.base / "shadow")]))
        env = {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
        with (self.base / "server.log").open("wb") as log:
            return subprocess.Popen(command + self.arguments, cwd=self.base, env=env, stdout=log, stderr=log)

    def stop(self):
        atexit.unregister(self.stop)
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return (self.base / "server.log").read_text("utf-8", errors="replace")

    def get(self, route, **query):
        return self.http.get(self.url + route, params=query, timeout=120)

    def post(self, route, **request):
        return self.http.post(self.url + route, timeout=120, **request)

    def run(self, graph, check=True, timeout=300):
        """Run a graph to its end. Unless `check` is off, anything but success raises."""
        reply = self._submit(graph)
        # The host runs the valid part of a graph even when it refuses the rest.
        result = self.wait(reply["prompt_id"], timeout) if "prompt_id" in reply else Result({})
        if _refused(reply):
            result = Result(result.history, reply)
        if check and result.error:
            raise RuntimeError(f"{result.message}\n{''.join(result.error.get('traceback', []))}")
        return result

    def queue(self, graph):
        """Start a graph, and return the id to `wait` for."""
        reply = self._submit(graph)
        if _refused(reply):
            raise RuntimeError(f"The host refused the graph: {reply}")
        return reply["prompt_id"]

    def _submit(self, graph):
        prompt = {name: self._with_defaults(node) for name, node in graph.items()}
        return self.post("/prompt", json={"prompt": prompt}).json()

    def _with_defaults(self, node):
        input_types = self.node_info.get(node["class_type"], {}).get("input", {})
        return {**node, "inputs": widget_defaults(input_types) | node["inputs"]}

    def wait(self, prompt_id, timeout=300):
        history = self._poll(lambda: self.get(f"/history/{prompt_id}").json().get(prompt_id), timeout)
        events = dict(history["status"]["messages"])
        interruption = events.get("execution_interrupted")
        return Result(history, events.get("execution_error", interruption), interruption is not None)

    def wait_for_log(self, text, since=0, timeout=60):
        """Wait for text to appear after the log's first `since` characters."""
        self._poll(lambda: text in self.log[since:], timeout)

    def interrupt(self):
        self.post("/interrupt", json={}).raise_for_status()

    def upload(self, picture, name):
        """Upload a PIL picture (in the format of `name`) or a file's bytes; returns LoadImage's `image`."""
        if isinstance(picture, Image.Image):
            file = io.BytesIO()
            picture.save(file, Image.registered_extensions()[Path(name).suffix.lower()])
            picture = file.getvalue()
        reply = self.post("/upload/image", files={"image": (name, picture)}, data={"overwrite": "true"})
        reply.raise_for_status()
        return reply.json()["name"]

    def files(self, result, node):
        """The bytes of each picture that a node saved or previewed."""
        return [self.get("/view", **entry).content for entry in result.output(node)["images"]]

    def pictures(self, result, node):
        return [Image.open(io.BytesIO(file)) for file in self.files(result, node)]

    def _poll(self, probe, timeout):
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            if value := probe():
                return value
            if time.monotonic() > deadline:
                raise TimeoutError(f"No answer from ComfyUI in {timeout} s:\n{self.log[-4000:]}")
            time.sleep(0.05)
        raise RuntimeError(f"ComfyUI exited with {self.process.returncode}:\n{self.log[-4000:]}")


def _refused(reply):
    return bool(reply.get("error") or reply.get("node_errors"))


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
