# The constants that pyx/sequences shares with Python.

cpdef enum Method:
    BETTING
    EMPIRICAL_BERNSTEIN
    HOEFFDING
    MIXTURE
