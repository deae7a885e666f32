"""Spreads pictures over the cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

_AHEAD = 4  # results a thread may run ahead of a slow picture
_MAX_JOBS = 8  # each holds a picture several times over


def usual_jobs(with_vae: bool) -> int:
    """One VAE fills the cores, and each picture in it takes gigabytes."""
    return 1 if with_vae else min(torch.get_num_threads(), _MAX_JOBS)


def in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """`map`, on up to `jobs` threads that share out torch's own. Closing it drops the work not yet begun."""
    rest = iter(items)
    first = list(islice(rest, jobs))
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(
        jobs, initializer=torch.set_num_threads, initargs=(max(1, cores // len(first)),)
    )
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(first, rest):
            pending.append(pool.submit(work, item))
            if len(pending) >= _AHEAD * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
