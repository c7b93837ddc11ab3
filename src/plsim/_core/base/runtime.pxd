# Status codes, scratch memory and threads: what every kernel needs and none owns.

from libc.stdlib cimport free, malloc, realloc

ctypedef Py_ssize_t Index

cdef extern from "plsim.h":
    enum:
        OK "PLSIM_OK"
        NO_MEMORY "PLSIM_NO_MEMORY"
        STOPPED "PLSIM_STOPPED"
        NOT_CONVERGED "PLSIM_NOT_CONVERGED"
        NOT_FINITE "PLSIM_NOT_FINITE"
        BAD_ARGUMENT "PLSIM_BAD_ARGUMENT"
        CONSTANT_INPUT "PLSIM_CONSTANT_INPUT"

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    static inline void plsim_prefer_huge_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t skip = -(size_t)start % 4096;
        if (size >= 1 << 22) madvise((char *)start + skip, size - skip, MADV_HUGEPAGE);
    #endif
    }
    """
    ctypedef int Flag "volatile int"
    # As NumPy does: otherwise page faults take a third of a large fit.
    void prefer_huge_pages "plsim_prefer_huge_pages"(void* start, size_t size)

ctypedef void (*Task)(void* job, int worker) noexcept nogil

cdef struct Runner:
    int workers
    void (*spawn)(void* pool, Task task, void* job, int workers) noexcept nogil
    void* pool
    const Flag* stop    # may be NULL
    double* progress    # share of the job that is done; may be NULL

cdef struct Arena:
    void** last         # every block starts with the address of the one before
    bint failed


cdef inline Runner serial(const Flag* stop) noexcept nogil:
    return Runner(1, NULL, NULL, stop, NULL)


cdef inline bint stopped(const Runner* runner) noexcept nogil:
    return runner != NULL and runner.stop != NULL and runner.stop[0] != 0


cdef inline void run(const Runner* runner, Task task, void* job, int workers) noexcept nogil:
    """Call task(job, k) for each k below workers, and wait for all.

    If a worker cannot run, the runner is stopped. So check `stopped`, or start statuses as STOPPED.
    """
    if workers == 1:
        task(job, 0)
    else:
        runner.spawn(runner.pool, task, job, workers)


cdef inline int run_all(const Runner* runner, Task task, void* job, int workers) noexcept nogil:
    """`run` on a runner that may be NULL, with the status STOPPED if the work is incomplete."""
    run(runner, task, job, workers)
    return STOPPED if stopped(runner) else OK


cdef inline int workers_for(const Runner* runner, Index tasks) noexcept nogil:
    return 1 if runner == NULL else <int> max(1, min(runner.workers, tasks))


cdef inline void* take(Arena* arena, Index count, size_t size) noexcept nogil:
    """Uninitialised memory that lives until `release`. Check `arena.failed` before using it."""
    # A vector that spans two cache lines loads at half speed.
    cdef size_t step = 64 if <size_t> count * size >= 4096 else 16
    cdef void** block = <void**> malloc(step + <size_t> count * size)
    if block == NULL:
        arena.failed = True
        return NULL
    prefer_huge_pages(block, <size_t> count * size)
    block[0] = arena.last
    arena.last = block
    return <char*> block + (step - <size_t> block % step if step > 16 else step)


cdef inline double* doubles(Arena* arena, Index count) noexcept nogil:
    return <double*> take(arena, count, sizeof(double))


cdef inline int* ints(Arena* arena, Index count) noexcept nogil:
    return <int*> take(arena, count, sizeof(int))


cdef inline void release(Arena* arena) noexcept nogil:
    cdef void** block
    while arena.last != NULL:
        block = arena.last
        arena.last = <void**> block[0]
        free(block)


cdef struct Buffer:
    double* data
    Index capacity


cdef inline bint reserve(Buffer* buffer, Index count) noexcept nogil:
    """Make room for count numbers, keeping the present ones. False if memory ran out."""
    cdef double* grown
    if count > buffer.capacity:
        count = max(count, buffer.capacity + buffer.capacity // 2)
        grown = <double*> realloc(buffer.data, <size_t> count * sizeof(double))
        if grown == NULL:
            return False
        prefer_huge_pages(grown, <size_t> count * sizeof(double))
        buffer.data = grown
        buffer.capacity = count
    return True


cdef inline bint provide(Buffer* buffer, Index count) noexcept nogil:
    """`reserve` that drops the contents, so that two large blocks never live at once."""
    if count > buffer.capacity:
        free(buffer.data)
        buffer[0] = Buffer(NULL, 0)
    return reserve(buffer, count)
