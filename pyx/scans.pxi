# Single passes over an array, where NumPy would need several.
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


def first_outside(const double[::1] values not None, double low, double high):
    """The place of the first value that is NaN or outside the range, or -1."""
    return kernels[0].first_outside(&values[0], values.shape[0], low, high) if values.shape[0] else -1


def group_equal(const double[::1] a not None, const double[::1] b not None, const double[::1] c not None,
                Py_ssize_t[::1] first not None, Py_ssize_t[::1] group not None):
    """Number the triples, mostly giving equal ones one `group`, and list a place for each. Returns how many."""
    cdef Py_ssize_t[4096] latest
    cdef Py_ssize_t j, slot, known, count = 0
    cdef double mixed
    cdef uint64_t bits
    for slot in range(4096):
        latest[slot] = -1
    for j in range(a.shape[0]):
        mixed = a[j] + 4097 * b[j] + 0.318309886 * c[j]
        memcpy(&bits, &mixed, 8)
        slot = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL >> 52
        while True:
            known = first[latest[slot]] if latest[slot] >= 0 else -1
            if known >= 0 and a[known] == a[j] and b[known] == b[j] and c[known] == c[j]:
                break
            if known < 0 or count >= 2048:      # once the table is half full, the newcomer takes the slot
                latest[slot], first[count], count = count, j, count + 1
                break
            slot = (slot + 1) & 4095
        group[j] = latest[slot]
    return count


def holm_in_order(double[::1] pvalues not None, const Py_ssize_t[::1] order not None, Py_ssize_t n_tests, double most):
    """Multiply each p-value by the number of tests left, up to `most`, and keep them rising and at most 1."""
    cdef double adjusted = 0
    cdef Py_ssize_t k
    for k in range(order.shape[0]):
        adjusted = max(adjusted, min(most, n_tests - k) * pvalues[order[k]]) if k < n_tests else 1
        pvalues[order[k]] = min(adjusted, 1)
