"""Stop the jobs that other threads run on a caller's behalf. Ctrl-C reaches only the caller."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from plsim._core.bindings import Control


class JobGroup:
    def __init__(self) -> None:
        self.cancelled = False
        self._changed = threading.Condition()
        self._members: dict[int, Control | None] = {}  # each thread's latest job

    @contextmanager
    def membership(self) -> Iterator[None]:
        """Within this block, the thread's jobs belong to the group."""
        self.watch(None)
        token = _group.set(self)
        try:
            yield
        finally:
            _group.reset(token)
            with self._changed:
                del self._members[threading.get_ident()]
                self._changed.notify_all()

    def watch(self, control: Control | None) -> None:
        with self._changed:
            self._members[threading.get_ident()] = control
            if self.cancelled and control is not None:
                control.stop()

    def cancel(self) -> None:
        """Stop every member's job, and wait until all have left."""
        with self._changed:
            self.cancelled = True
            for control in filter(None, self._members.values()):
                control.stop()
            self._changed.wait_for(lambda: not self._members)


_group: ContextVar[JobGroup | None] = ContextVar("group", default=None)


def stop_with_group(control: Control) -> None:
    """Let this thread's group, if it has one, stop the job."""
    if (group := _group.get()) is not None:
        group.watch(control)
