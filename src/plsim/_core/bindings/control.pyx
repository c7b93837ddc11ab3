"""A job's threads, stop flag and progress, and its statuses as exceptions."""

from plsim._core.base.runtime cimport NOT_CONVERGED, NO_MEMORY, STOPPED, Task


class Stopped(Exception):
    """The stop flag was raised during a call."""


cdef int check_memory(int status) except -1:
    if status == NO_MEMORY:
        raise MemoryError("plsim ran out of memory")
    return status


cdef int check_absorbed(int status) except -1:
    if status == NOT_CONVERGED:
        raise ValueError(
            "the fixed effects could not be absorbed, since too few rows connect the levels of "
            "one set with those of another; absorb fewer sets")
    return check_memory(status)


cdef class Call:
    cdef Task task
    cdef void* job

    def __call__(self, int worker):
        with nogil:
            self.task(self.job, worker)


cdef void spawn(void* pool, Task task, void* job, int workers) noexcept with gil:
    """An exception cannot pass through the kernels, so it stops them and waits for `check`."""
    cdef Control control = <Control> pool
    try:
        call = Call()
        call.task, call.job = task, job
        control.fan_out(call, workers)
    except BaseException as error:
        control.failure, control.flag = error, 1


cdef class Control:
    """fan_out(f, k) runs f(0), ..., f(k - 1), and returns or raises only when none is running."""

    def __init__(self, int workers=1, fan_out=None):
        self.fan_out = fan_out
        self.runner = Runner(workers, spawn, <void*> self, &self.flag, &self.progress)

    @property
    def workers(self):
        return self.runner.workers

    def stop(self):
        self.flag = 1

    def raise_if_stopped(self):
        if self.flag:
            self.check(STOPPED)

    cdef int check(self, int status) except -1:
        if self.failure is not None:
            raise self.failure
        if status == STOPPED:
            raise Stopped
        return check_memory(status)
