"""The most resident memory that a call takes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil


def peak_megabytes(call: Callable[[], object], interval: float) -> float:
    """The process's, sampled every `interval` seconds.

    The call stays on this thread: on another, torch starts a second team of workers.
    """
    process, done = psutil.Process(), Event()

    def watch() -> float:
        highest = process.memory_info().rss
        while not done.wait(interval):
            highest = max(highest, process.memory_info().rss)
        return float(highest / 1e6)

    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(watch)
        try:
            call()
        finally:
            done.set()
    return peak.result()
