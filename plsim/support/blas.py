"""Hold BLAS to one thread while plsim works, and leave its limits as they were found.

threadpoolctl finds the libraries, but the usual ones are called directly. Its own setters give
OpenBLAS to the first thread that calls them and ignore all others: plsim's limit would lock out
the user's, or never be lifted.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import threadpoolctl


class _Limit(NamedTuple):
    """One library's limit on its threads."""

    get: Callable[[], int]
    hold: Callable[[], int]  # sets one thread, and returns what `release` needs
    release: Callable[[int], object]
    per_thread: bool


def _plain_limit(get: Callable[[], int], put: Callable[[int], object], per_thread: bool) -> _Limit:
    def hold() -> int:
        if (found := get()) != 1:
            put(1)
        return found

    def release(found: int) -> None:
        if found != 1 and get() == 1:  # a limit that was set meanwhile stands
            put(found)

    return _Limit(get, hold, release, per_thread)


def _limit_of(library: Any) -> _Limit:
    symbols = library.dynlib
    if library.internal_api == "mkl":
        # It returns the thread's earlier limit, or 0 if the thread followed the process's.
        swap = symbols.MKL_Set_Num_Threads_Local
        return _Limit(symbols.MKL_Get_Max_Threads, lambda: swap(1), swap, per_thread=True)
    if library.internal_api != "openblas":
        return _plain_limit(library.get_num_threads, library.set_num_threads, per_thread=False)
    if library.threading_layer == "openmp" and hasattr(symbols, "omp_set_num_threads"):
        get, put = symbols.omp_get_max_threads, symbols.omp_set_num_threads
        return _plain_limit(get, put, per_thread=True)
    # Wheels add a prefix or a suffix to the name openblas_get_num_threads.
    getter = next(name for name in library.check_symbols if hasattr(symbols, name))
    get, put = getattr(symbols, getter), getattr(symbols, getter.replace("_get_", "_set_"))
    return _plain_limit(get, put, per_thread=False)


class _Hold:
    """The first user in sets the limits, and the last one out restores them."""

    def __init__(self) -> None:
        self.users = 0
        self._found: list[int] = []

    def enter(self, limits: list[_Limit]) -> None:
        if self.users == 0:
            self._found = [limit.hold() for limit in limits]
        self.users += 1

    def leave(self, limits: list[_Limit]) -> None:
        self.users -= 1
        if self.users == 0:
            # Backwards, because two libraries may share one OpenMP runtime.
            for limit, found in zip(limits[::-1], self._found[::-1], strict=True):
                limit.release(found)


class _ThreadHold(_Hold, threading.local):
    """A separate hold for each thread."""


class _SingleThreadedBlas:
    """Every thread that calls BLAS enters this itself, since some limits bind only one thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process, self._thread = _Hold(), _ThreadHold()
        self._searched = False
        self._shared: list[_Limit] = []
        self._local: list[_Limit] = []

    def __enter__(self) -> int | None:
        """Return the threads that BLAS was allowed: one if it was held, None if none is known."""
        with self._lock:
            if not self._searched:
                self._search()
            allowed: int | None = 1
            if self._process.users == 0:
                allowed = min([limit.get() for limit in self._shared + self._local], default=None)
            self._process.enter(self._shared)
            if self._local:
                self._thread.enter(self._local)
            return allowed

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._local:
                self._thread.leave(self._local)
            self._process.leave(self._shared)

    def _search(self) -> None:
        libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
        limits = [_limit_of(library) for library in libraries]
        self._shared = [limit for limit in limits if not limit.per_thread]
        self._local = [limit for limit in limits if limit.per_thread]
        self._searched = True


single_threaded_blas = _SingleThreadedBlas()
