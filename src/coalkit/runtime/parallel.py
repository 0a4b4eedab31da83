"""Threads, a Dask cluster or the caller's own Executor, behind one interface."""

import itertools
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from coalkit.errors import InputError
from coalkit.runtime.cluster import connect

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
RemoteMap = Callable[[Callable[[Any, Any], Any], Any, Iterable[Any]], Iterator[Any]]

_this_thread = threading.local()


class _CancelledError(Exception):
    """Unwinds a task whose run has been interrupted."""


def stop_if_cancelled() -> None:
    """Call between kernels in a long task, so that Ctrl-C need not wait for the task's end."""
    crew = getattr(_this_thread, "crew", None)
    if crew is not None and crew.cancelled.is_set():
        raise _CancelledError


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split_by_cost(costs: Iterable[float], per_part: float) -> list[slice]:
    """Cut a run of items into parts of about equal cost. The cut does not depend on the threads."""
    parts, start, total, end = [], 0, 0.0, 0
    for end, cost in enumerate(costs, start=1):
        total += cost
        if total >= per_part:
            parts.append(slice(start, end))
            start, total = end, 0.0
    return [*parts, slice(start, end)] if end > start else parts


class _Crew:
    """This machine's threads, as each of them sees the others."""

    def __init__(self, threads: int) -> None:
        self.threads, self.cancelled = threads, threading.Event()
        self.pool = ThreadPoolExecutor(threads, "coalkit", setattr, (_this_thread, "crew", self))

    def stop(self) -> None:
        self.cancelled.set()
        self.pool.shutdown(cancel_futures=True)

    def share(self, function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        """Work through a task's parts, beside any idle thread. It never waits for one, so cannot deadlock."""
        results: dict[int, Result] = {}
        waiting = deque((position, function, item) for position, item in enumerate(items))
        helpers = [
            self.pool.submit(_take_parts, waiting, results) for _ in range(min(self.threads, len(items)) - 1)
        ]
        try:
            _take_parts(waiting, results)
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            waiting.clear()
        # A cancelled helper stays in the pool's queue, where it must not keep the results alive.
        return [results.pop(position) for position in range(len(items))]


def _take_parts(
    waiting: deque[tuple[int, Callable[[Item], Result], Item]], results: dict[int, Result]
) -> None:
    while True:
        try:
            position, function, item = waiting.popleft()
        except IndexError:
            return
        results[position] = _run(function, item)


class Workers:
    """Runs independent tasks and returns their results in order. Get one from `start_workers`.

    `Workers()` is what a task uses for its own parts. They run on its thread, and on any that falls idle.
    """

    def __init__(
        self, threads: int = 1, pool: Executor | None = None, remote: RemoteMap | None = None
    ) -> None:
        self.threads = threads
        self._pool = pool
        self._remote = remote

    def map(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(shared, item)` for each item, from the cluster if there is one.

        Tasks should be coarse and carry their own seeds. `shared` travels to a cluster only once.
        """
        if self._remote is None:
            return self.map_here(lambda item: function(shared, item), items)
        return self._remote(function, shared, items)

    def map_apart(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[Result]:
        """Like `map`, for tasks that hold Python's lock, and so need processes where `map` uses threads."""
        if self._remote is not None or self.threads == 1 or len(items) < 2:
            yield from self.map(function, shared, items)
            return
        # Unlike Python's own pool, this one does not run the user's script again in each process.
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(min(self.threads, len(items)), initializer=_ignore_interrupts)
        try:
            yield from _map_on_executor(pool, function, shared, items)
        finally:
            pool.shutdown(kill_workers=True)

    def map_here(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `function(item)` from this machine's threads: for work too fine to send away."""
        items = list(items)
        if len(items) > 1 and (crew := getattr(_this_thread, "crew", None)) is not None:
            return iter(crew.share(function, items))
        if self._pool is None or len(items) == 1:
            return (_run(function, item) for item in items)
        return self._pool.map(partial(_run, function), items)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    stop_if_cancelled()
    return function(item)


def _map_on_executor(
    executor: Executor, function: Callable[[Any, Item], Result], shared: Any, items: Iterable[Item]
) -> Iterator[Result]:
    # The base class's `map` needs only `submit`, whereas an executor's own may batch the tasks.
    return Executor.map(executor, function, itertools.repeat(shared), items)


class _SerialBlas:
    """Our matrices are small, and BLAS's idle threads would spin on the cores that kernels need.

    The limit holds for the whole process, so of runs that overlap, the last to end lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._runs, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._runs:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._runs += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._limit.close()


_serial_blas = _SerialBlas()


@contextmanager
def start_workers(
    threads: int | None = None, scheduler: str | None = None, executor: Executor | None = None
) -> Iterator[Workers]:
    """Threads on this machine, and for coarse tasks a Dask `scheduler` or any `executor` if given."""
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    if scheduler is not None and executor is not None:
        raise InputError("give a scheduler's address or an executor, not both")
    threads = threads or available_cores()
    with _serial_blas, ExitStack() as stack:
        pool = None
        remote: RemoteMap | None = None if executor is None else partial(_map_on_executor, executor)
        if threads > 1:
            crew = _Crew(threads)
            pool = crew.pool
            stack.callback(crew.stop)
        if scheduler is not None:
            remote = stack.enter_context(connect(scheduler)).map
        yield Workers(threads, pool, remote)
