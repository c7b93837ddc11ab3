"""Run compiled work on threads, with BLAS held to one thread and Ctrl-C kept alive."""

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence

from plsim._core.bindings import Control
from plsim.support.blas import single_threaded_blas
from plsim.support.cancellation import stop_with_group
from plsim.support.progress import progress_bar

#: Below this many matrix entries a job takes milliseconds, and threads cost more than they give.
SMALL_JOB = 150_000
#: From here on threads repay their start, so they are used without being asked for.
LARGE_JOB = 750_000
POLL_SECONDS = 0.05


def _cores() -> int:
    return os.process_cpu_count() or 1


def count_workers(n_jobs: int | None, default: int | None) -> int:
    """None is the default, or else every core; -1 is every core, -2 all but one, and so on."""
    if n_jobs is None:
        return default or _cores()
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}")
    return int(min(n_jobs, 256) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


class _Worker[Result](threading.Thread):
    """One call on a thread. Unlike an executor, it also works once the main thread has ended."""

    def __init__(self, call: Callable[[], Result]) -> None:
        super().__init__(name="plsim")
        self.done = threading.Event()
        self._call = call
        self._failure: BaseException | None = None

    def run(self) -> None:
        try:
            with single_threaded_blas:
                self._result = self._call()
        except BaseException as error:
            self._failure = error
        self.done.set()

    def begin(self) -> None:
        """Start the thread; if the system refuses one, make the call on this thread."""
        try:
            self.start()
        except RuntimeError:
            self.run()

    def finish(self) -> None:
        if self.is_alive():
            self.join()

    def result(self) -> Result:
        if self._failure is not None:
            raise self._failure
        return self._result


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> list[Result]:
    """Apply the function to each item. Return, or raise a failure, only when no call is running."""
    if workers == 1:
        return [function(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            while (task := _pop(waiting)) is not None:
                results[task[0]] = function(task[1])
        finally:
            waiting.clear()  # after a failure, the others start nothing new

    helpers = [_Worker(work) for _ in range(min(workers, len(items)) - 1)]
    try:
        for helper in helpers:
            helper.begin()
        work()
    finally:
        for helper in helpers:
            helper.finish()
    for helper in helpers:
        helper.result()
    return [results[position] for position in range(len(items))]


def _pop[Item](waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _fan_out(task: Callable[[int], None], workers: int) -> None:
    map_threads(task, range(workers), workers)


def run_job[Result](
    job: Callable[[Control], Result], size: float, n_jobs: int | None, label: str | None = None
) -> Result:
    """Call job(control), where `size` counts matrix entries and `label` titles a progress bar.

    Compiled code does not see signals, so a large job runs on a thread of its own while the
    caller waits, ready to raise the stop flag.
    """
    with single_threaded_blas as allowed:
        workers = count_workers(n_jobs, allowed if size >= LARGE_JOB else 1)
        if size < SMALL_JOB:
            return job(Control())
        control = Control(workers, _fan_out)
        if threading.current_thread() is not threading.main_thread():
            stop_with_group(control)
            return job(control)
        worker = _Worker(lambda: job(control))
        try:
            worker.begin()
            if label is not None:
                worker.done.wait(5 * POLL_SECONDS)  # no bar for a blink
            with progress_bar(None if worker.done.is_set() else label) as show:
                while not worker.done.wait(POLL_SECONDS):
                    show(control.progress)
            return worker.result()
        finally:
            control.stop()
            worker.finish()
