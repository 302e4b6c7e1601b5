# Farthest-first traversal and chaining: what kernel.pyx offers, and the structs that it takes.
from libc.stdint cimport int64_t

from common.table cimport Table
from common.team cimport Team


# A farthest-first traversal: what is asked, then what is found.
cdef struct Net:
    const int64_t* start
    Py_ssize_t n_start, max_centers
    double radius
    bint euclidean          # or else distances are root mean squares
    int64_t* order          # these two have room for max_centers
    double* radii
    int64_t* nearest        # per column, its nearest centre and the distance to it
    double* distance
    int64_t* link           # or NULL. Per column, its nearest centre in the net of the scale before its own,
    int64_t* level          # and its own scale; each has half the radius of the last
    Py_ssize_t n_centers
    int route               # the Route that was taken

# Parents come before their children, and node 0 is the root.
cdef struct Tree:
    Py_ssize_t n_nodes
    const int64_t* parent
    const int64_t* leaf     # per column, its node or -1
    const int64_t* offset   # of a node's products with itself and its ancestors; one extra entry ends the last


cdef struct Kernels:
    int (*traverse)(const Table*, Net*, Team*) noexcept nogil
    int (*path_products)(const Table*, const Tree*, double gain, double* out, Team*) noexcept nogil
    double (*level_sum)(const double* radii, Py_ssize_t n_centers, const double* distance,
                        Py_ssize_t n_columns) noexcept nogil
