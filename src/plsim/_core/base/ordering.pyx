"""A stable bucket sort of finite doubles, linear in time on all but contrived input."""

from libc.float cimport DBL_MAX
from libc.string cimport memcpy, memset

cdef enum:
    SHORT = 24


cdef inline void insertion_sort(Index n, double* keys, int* order) noexcept nogil:
    cdef Index i, j
    cdef double key
    cdef int item
    for i in range(1, n):
        key, item, j = keys[i], order[i], i
        while j > 0 and keys[j - 1] > key:
            keys[j], order[j] = keys[j - 1], order[j - 1]
            j -= 1
        keys[j], order[j] = key, item


cdef inline int bucket_of(double key, double low, double density) noexcept nogil:
    return <int> ((0.5 * key - low) * density)


cdef void distribute(Index n, double* keys, int* order, double* spare_keys, int* spare_order,
                     int* starts) noexcept nogil:
    """Bring every key into a run of at most SHORT keys that holds its place."""
    cdef Index i, first, buckets = min(2 * n, BUCKETS)
    cdef int bucket, fullest = 0
    cdef double low = keys[0], high = keys[0]
    for i in range(n):
        low, high = min(low, keys[i]), max(high, keys[i])
    low, high = 0.5 * low, 0.5 * high  # so that the range cannot overflow
    if not high - low > BUCKETS / DBL_MAX:
        return
    cdef double density = (buckets - 1) / (high - low)
    memset(starts, 0, (buckets + 1) * sizeof(int))
    for i in range(n):
        starts[bucket_of(keys[i], low, density) + 1] += 1
    for i in range(buckets):
        fullest = max(fullest, starts[i + 1])
        starts[i + 1] += starts[i]
    for i in range(n):
        bucket = bucket_of(keys[i], low, density)
        spare_keys[starts[bucket]], spare_order[starts[bucket]] = keys[i], order[i]
        starts[bucket] += 1
    memcpy(keys, spare_keys, n * sizeof(double))
    memcpy(order, spare_order, n * sizeof(int))
    first = 0
    while fullest > SHORT and first < n:
        bucket = bucket_of(keys[first], low, density)
        i = first + 1
        while i < n and bucket_of(keys[i], low, density) == bucket:
            i += 1
        if i - first > SHORT:
            distribute(i - first, keys + first, order + first, spare_keys, spare_order, starts)
        first = i


cdef void sort_keys(Index n, double* keys, int* order, double* spare_keys,
                    int* spare_order) noexcept nogil:
    """Sort keys in place, and write the position that each came from into order."""
    cdef int starts[BUCKETS + 1]
    cdef Index i
    for i in range(n):
        order[i] = <int> i
    if n > SHORT:
        distribute(n, keys, order, spare_keys, spare_order, starts)
    insertion_sort(n, keys, order)
