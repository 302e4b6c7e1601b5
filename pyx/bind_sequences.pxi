# Confidence sequences, a value or a table at a time.
from abi cimport Sequence, SequenceSettings

SEQUENCE_SIZE = sizeof(Sequence) // sizeof(double)


@cython.final
cdef class Sequences:
    """Advances `states`, a row of SEQUENCE_SIZE per column, and `limits`, the latest lower and upper ones."""

    cdef SequenceSettings settings
    cdef double[:, ::1] states, limits

    def __cinit__(self, int method, bint want_lower, bint want_upper, double u, double low, double high,
                  double population, double[:, ::1] states not None, double[:, ::1] limits not None):
        self.settings = SequenceSettings(method, want_lower, want_upper, u, low, high, population)
        self.states, self.limits = states, limits

    def push(self, double x):
        """Take one value of a single column. False, with nothing changed, if it cannot be taken."""
        cdef Sequence* state = <Sequence*>&self.states[0, 0]
        if (self.states.shape[0] > 1 or not self.settings.low <= x <= self.settings.high
                or 0 < self.settings.population <= state.count):
            return False
        kernels.observe(&self.settings, state, &x, 1, &self.limits[0, 0], &self.limits[1, 0])
        return True

    def extend(self, Source values not None, double[:, ::1] lower not None, double[:, ::1] upper not None,
               Crew crew not None):
        """After an error the states are spoilt."""
        cdef Py_ssize_t j, last = lower.shape[1] - 1
        cdef int status
        with nogil:
            status = kernels.observe_table(&self.settings, <Sequence*>&self.states[0, 0], &values.table,
                                           &lower[0, 0], &upper[0, 0], &crew.shared.team)
        crew.check(status)
        for j in range(lower.shape[0]):
            self.limits[0, j], self.limits[1, j] = lower[j, last], upper[j, last]
