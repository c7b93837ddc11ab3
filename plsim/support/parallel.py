"""Many independent jobs on shared data, over processes or a cluster, through joblib."""

import itertools
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from plsim.support import extras
from plsim.support.blas import single_threaded_blas
from plsim.support.cancellation import JobGroup
from plsim.support.progress import progress_bar
from plsim.support.threads import count_workers

#: Batches are small enough to balance the load, and large enough to hide the cost of sending them.
BATCHES_PER_WORKER = 8
LARGEST_BATCH = 64


def map_batches[Shared, Item, Result](
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    n_jobs: int | None,
    progress_label: str | None = None,
    **options: Any,
) -> Generator[Result]:
    """Yield function(shared, item) for each item, in order; see `map_groups`."""
    return map_groups(partial(_each, function), shared, items, n_jobs, progress_label, **options)


def map_groups[Shared, Item, Result](
    function: Callable[[Shared, Sequence[Item]], list[Result]],
    shared: Shared,
    items: Iterable[Item],
    n_jobs: int | None,
    progress_label: str | None = None,
    *,
    together: int = 1,
    count: int | None = None,
    threads: bool = False,
    default_jobs: int = 1,
) -> Generator[Result]:
    """Yield each item's result, in order, from a function that takes up to `together` at once.

    `function` is defined at module level, leaves `shared` unchanged and runs with one BLAS thread.
    Given their `count`, the items are drawn only as they are needed. The workers are processes or
    `threads`, unless `joblib.parallel_config` names a backend. With n_jobs=None that setting also
    gives their number, and without it there are `default_jobs`.
    """
    if count is None:
        items = list(items)
        count = len(items)
    count_workers(n_jobs, 1)
    joblib = extras.load("joblib")
    # Processes are joblib's default, and a hint for them would clash with require="sharedmem".
    hint = {"prefer": "threads"} if threads else {}
    backend, _ = joblib.parallel.get_active_backend(**hint)
    # With any hint for threads, joblib reports one job in place of the configured number.
    _, configured = joblib.parallel.get_active_backend(prefer=None, require=None)
    client = getattr(backend, "client", None)  # Dask's
    n_jobs = n_jobs or configured or (default_jobs if client is None else -1)
    workers = backend.effective_n_jobs(n_jobs)
    size = max(1, min(LARGEST_BATCH, count // (BATCHES_PER_WORKER * workers)))
    sent = parcel = _Parcel(shared)
    if client is not None and workers > 1:
        # Dask replaces this future by the data, which each worker then holds once.
        [sent] = client.scatter([parcel], broadcast=True, hash=False)
    batches = itertools.batched(items, size, strict=False)
    tasks = (joblib.delayed(_run)(function, sent, _Parcel(batch), together) for batch in batches)
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, **hint)
    results = parallel(tasks)
    try:
        with progress_bar(progress_label, count) as show:
            for done, result in enumerate(itertools.chain.from_iterable(results), 1):
                show(done)
                yield result
    finally:
        parcel.jobs.cancel()  # joblib kills processes, but would leave threads running
        with suppress(_Unwanted):
            results.throw(_Unwanted())


class _Unwanted(Exception):
    """Cancels joblib's remaining tasks. Closing its generator would too, but with a warning."""


class _Parcel:
    """Keeps Dask from searching tuples, lists and dataclasses for tasks."""

    def __init__(self, content: Any) -> None:
        self.content, self.jobs = content, JobGroup()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.content,)  # a group's lock cannot leave the process


def _each[Result](
    function: Callable[[Any, Any], Result], shared: Any, items: Sequence[Any]
) -> list[Result]:
    return [function(shared, item) for item in items]


def _run[Result](
    function: Callable[[Any, Any], list[Result]], shared: _Parcel, batch: _Parcel, together: int
) -> list[Result]:
    jobs = shared.jobs
    with jobs.membership():
        if jobs.cancelled:
            return []
        results: list[Result] = []
        with single_threaded_blas:
            for group in itertools.batched(batch.content, together, strict=False):
                if not jobs.cancelled:
                    results += function(shared.content, group)
        return results
