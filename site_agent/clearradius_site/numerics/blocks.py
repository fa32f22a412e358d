"""Passes over a table, written once as a map over fixed blocks and a merge in block order.

Blocks depend only on the table's shape, so the result is the same on any number of threads and on
a Dask cluster.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy  # noqa: F401 - loads the BLAS library that is to be limited
from threadpoolctl import ThreadpoolController

from clearradius_site.numerics.cluster import Cluster

Block = TypeVar("Block")
Value = TypeVar("Value")

BLOCK_CELLS = 2**18
_MOST_REMOTE_BLOCKS = 64


@dataclass(frozen=True)
class _Workers:
    threads: ThreadPoolExecutor
    count: int
    cluster: Cluster | None = None


_clusters: list[_Workers] = []


@cache
def _local() -> _Workers:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _Workers(ThreadPoolExecutor(count, "clearradius-block"), count or 1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_local.cache_clear)  # threads do not survive a fork


class _BlasLimit:
    """This holds BLAS to one thread while any site in this process computes.

    Threaded sums would make results depend on the thread count. The limit is process-wide, so it
    is lifted only when the last user leaves. threadpoolctl lets only the thread that set a limit
    lift it, so both happen on a thread of their own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._keeper = ThreadPoolExecutor(1, "clearradius-blas")
                self._limit = self._keeper.submit(self._enter).result()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._keeper.submit(self._limit.close)
                    self._keeper.shutdown()

    def _enter(self) -> ExitStack:
        stack = ExitStack()
        stack.enter_context(self._libraries.limit(limits=1, user_api="blas"))
        return stack


single_threaded_blas = _BlasLimit()


def spans(records: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Cut the records into consecutive runs, each of about `cells` cells."""
    step = max(1, cells // max(1, width))
    return [slice(start, min(start + step, records)) for start in range(0, records, step)]


def map_blocks(
    work: Callable[..., Value],
    blocks: Sequence[Block],
    load: Callable[[Block], Iterable[Any]] = lambda block: (block,),
) -> Iterator[Value]:
    """Yield `work(*load(block))` for each block in order, with few blocks in memory at once.

    `load` runs in this process. `work` may run on a Dask worker, so it must only use its
    arguments, and it must not call `map_blocks` itself.
    """
    if len(blocks) == 1:
        yield work(*load(blocks[0]))
        return
    workers = _workers()

    def run(block: Block) -> Value:
        return workers.cluster.run(work, *load(block)) if workers.cluster else work(*load(block))

    running: deque[Future[Value]] = deque()
    for block in blocks:
        running.append(workers.threads.submit(run, block))
        if len(running) > 2 * workers.count:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Run this process's passes on the Dask cluster at `address`, which will see the rows."""
    with (
        closing(Cluster(address)) as cluster,
        ThreadPoolExecutor(_MOST_REMOTE_BLOCKS, "clearradius-dask") as threads,
    ):
        _clusters.append(_Workers(threads, 0, cluster))
        try:
            yield
        finally:
            _clusters.pop()


def _workers() -> _Workers:
    """Choose the Dask cluster for a pass if it has workers now, and else this process's threads."""
    for remote in _clusters[-1:]:
        if remote.cluster and (count := remote.cluster.threads()):
            return replace(remote, count=min(count, _MOST_REMOTE_BLOCKS // 2))
    return _local()
