# The constants that pyx/nets shares with Python.

# How columns meet centres. `choose_route` in traversal.pxd picks one.
cpdef enum Route:
    ALL_PAIRS
    SKETCHED
    BOXES
    BITS
    SPARSE_ROWS
