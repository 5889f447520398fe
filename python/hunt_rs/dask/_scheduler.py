"""Runs the passes of a fit on a Dask client, or on Dask's local scheduler."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import batched, chain, cycle, islice
from typing import Any

from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT
from distributed import Client, Future, futures_of, get_client, get_worker, wait

from hunt_rs._progress import ProgressBar

#: The number of results that one task of a reduction merges.
MERGE_WIDTH = 4
_POLL_SECONDS = 0.2
_DEFAULT_MEMORY_BUDGET = 512 * 2**20


class Scheduler:
    def __init__(self, client: Client | None, progress_bar: ProgressBar | None) -> None:
        if client is None:
            with suppress(ValueError):  # There is no current client.
                client = get_client()
        self._client = client
        self._progress_bar = progress_bar
        self.completed_fraction = 0.0
        self._persisted: list[Delayed] = []
        #: The number of times that the scheduler has run tasks on every partition.
        self.pass_count = 0

    def get_thread_count(self) -> int:
        if self._client is None:
            return int(CPU_COUNT)
        return max(1, sum(self._client.nthreads().values()))

    def compute_default_budget(self) -> int:
        """A quarter of the memory limit of a worker thread."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"] if self._client else {}
        limits = [w["memory_limit"] // w["nthreads"] for w in workers.values() if w["memory_limit"]]
        return int(min(limits)) // 4 if limits else _DEFAULT_MEMORY_BUDGET

    def persist_partitions(self, partitions: Sequence[Delayed]) -> list[Delayed]:
        """Dask keeps `partitions`, in memory or on disk, in place of those persisted before."""
        if self._client is None:
            self._persisted = list(persist(*partitions))
        else:
            previous_futures = futures_of(self._persisted)
            self._persisted = list(self._client.persist(list(partitions)))
            _release_futures(previous_futures)
        return self._persisted

    def compute_tasks(self, tasks: Sequence[Delayed], end_fraction: float) -> list[Any]:
        """One pass. The progress bar moves to `end_fraction` as `tasks` complete."""
        self.pass_count += 1
        if self._client is not None:
            futures = self._client.compute(list(tasks), optimize_graph=False)
            return self._gather_results(self._client, futures, end_fraction)
        results = list(compute(*tasks))
        self._set_progress(end_fraction)
        return results

    def spread_tasks(
        self, calls: Sequence[tuple[Callable[..., Any], list[Delayed]]], frees_partitions: bool
    ) -> list[Any]:
        """One pass, which calls each function with the list of its inputs.

        `calls` descend in size, and are divided evenly among the worker threads. Dask doesn't know
        their durations, and would leave some threads idle.
        """
        if (client := self._client) is None:
            return self.compute_tasks([make_task(*call) for call in calls], 1.0)
        self.pass_count += 1
        workers = [address for address, count in client.nthreads().items() for _ in range(count)]
        inputs = client.compute(list(chain(*(parts for _, parts in calls))), optimize_graph=False)
        remaining, futures = iter(inputs), []
        for (function, parts), worker in zip(calls, cycle([*workers, *workers[::-1]] or [None])):
            arguments = list(islice(remaining, len(parts)))
            futures.append(
                client.submit(
                    function,
                    arguments,
                    workers=worker,
                    allow_other_workers=bool(worker),
                    pure=False,
                )
            )
        # Dask then frees each of these as soon as the tasks that need it have run.
        _release_futures(inputs)
        if frees_partitions:
            self.release_partitions()
        return self._gather_results(client, futures, 1.0)

    def reduce_tasks(
        self, tasks: Sequence[Delayed], merge: Callable[..., Any], *arguments: Any, end: float
    ) -> Any:
        """Merges the results of `tasks` in order, by calls to `merge(results, *arguments)`."""
        while len(tasks) > 1:
            width = math.ceil(len(tasks) / math.ceil(len(tasks) / MERGE_WIDTH))
            groups = batched(tasks, width, strict=False)
            tasks = [make_task(merge, list(group), *arguments) for group in groups]
        return self.compute_tasks(tasks, end)[0]

    def release_partitions(self) -> None:
        """Dask then frees the partitions, and cancels any task that is still to compute them."""
        _release_futures(futures_of(self._persisted))
        self._persisted.clear()

    def _gather_results(self, client: Client, futures: list[Future[Any]], end: float) -> list[Any]:
        """Releases `futures`. It raises a task's error without waiting for the other tasks."""
        start = self.completed_fraction
        try:
            with client.as_current():
                while pending := [future for future in futures if not future.done()]:
                    self._set_progress(end - (end - start) * len(pending) / len(futures))
                    with suppress(TimeoutError):
                        wait(pending, _POLL_SECONDS)
                    client.gather([f for f in futures if f.status in ("error", "cancelled")])
            self._set_progress(end)
            return list(client.gather(futures))
        finally:
            _release_futures(futures)

    def _set_progress(self, completed_fraction: float) -> None:
        self.completed_fraction = max(self.completed_fraction, completed_fraction)
        if self._progress_bar is not None:
            self._progress_bar(self.completed_fraction)


def _release_futures(futures: list[Future[Any]]) -> None:
    """A traceback may refer to `futures`, so this can't be left to garbage collection."""
    for future in futures:
        future.release()


def make_task(function: Callable[..., Any], *arguments: Any, nout: int | None = None) -> Delayed:
    task: Delayed = delayed(function, pure=False, nout=nout)(*arguments)
    return task


def share_value(value: Any) -> Delayed:
    """`value` as one node of the graph, so that each worker receives it once."""
    return make_task(_OpaqueValue(value).get_value)


class _OpaqueValue:
    """Hides a value from Dask, which would otherwise traverse and rebuild its containers."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def get_value(self) -> Any:
        return self._value


def make_cancellation_check() -> Callable[[float], None] | None:
    """A progress callback for the core, which raises once the calling task has been cancelled."""
    try:
        worker = get_worker()
    except ValueError:  # The task runs on the local scheduler.
        return None
    task = worker.state.tasks.get(worker.get_current_task())

    def check_cancelled(_: float) -> None:
        if task is not None and task.state == "cancelled":
            raise InterruptedError("The fit was cancelled.")

    return check_cancelled
