from plsim._core.base.runtime cimport Index

cdef enum:
    BUCKETS = 2048

cdef void sort_keys(Index n, double* keys, int* order, double* spare_keys,
                    int* spare_order) noexcept nogil


cdef inline Index keep_largest(double key, Index item, double* keys, int* items, Index count,
                               Index limit) noexcept nogil:
    """Offer an item to a descending list of at most `limit`, and return the list's new length."""
    if count == limit:
        if count == 0 or key <= keys[count - 1]:
            return count
        count -= 1
    cdef Index slot = count
    while slot > 0 and keys[slot - 1] < key:
        keys[slot] = keys[slot - 1]
        items[slot] = items[slot - 1]
        slot -= 1
    keys[slot] = key
    items[slot] = <int> item
    return count + 1
