"""Confidence sequences, a value or a table at a time. Callers check the input and allocate the output."""
cimport cython
from sequences.api cimport (Bettor, Kernels, NODES, STAKES, Sequence, SequenceSettings, UNIT_ROWS, Unit, Wealth,
                            is_uncapped, largest_entry, state_bytes, unit_of, wealth_of)
from suprema._kernels.runtime cimport Crew, Source, attach

cdef const Kernels* kernels
attach("sequences", <const void**>&kernels)

# Python holds a Sequence as a row of floats. These are the places that Python reads.
cdef Sequence layout
COUNT = &layout.count - <double*>&layout
EMPTY_AFTER = &layout.empty_after - <double*>&layout
DRIFT_AFTER = &layout.drift_after - <double*>&layout
TOTAL = &layout.total - <double*>&layout


def state_size(Method method):
    """The floats in one column's state."""
    return state_bytes(method) // sizeof(double)


cdef bint possible_wealth(const Wealth* wealth, double count) noexcept:
    """A factor is from 1 to 17, which is under 2^5."""
    cdef Py_ssize_t j
    for j in range(STAKES):
        if not (1 <= wealth.product[j] <= 2 * 17.0 ** min(count, 64) and 0 <= wealth.power[j] <= 5 * count):
            return False
    return True


cdef bint possible_uncapped(const Sequence* state) noexcept:
    """A factor is under 17^7."""
    cdef const Unit* unit = unit_of(state)
    if not (0 <= unit.n_positive <= UNIT_ROWS and 0 <= unit.n_bets <= state.count - unit.n_positive):
        return False
    if not (0 <= unit.size <= state.total and (unit.size > 0) == (unit.n_positive > 0)):
        return False
    return not (state.empty_after or state.drift_after) and (
        state.count == 0 or possible_wealth(wealth_of(state, 0), 7 * unit.n_bets))


cdef bint possible_bettor(const Bettor* bettor) noexcept:
    cdef Py_ssize_t k
    for k in range(NODES):
        if bettor.product[k] < 0 or bettor.sag[k] < 0:
            return False
    return 0 <= bettor.origin <= 1 and 0 < bettor.spacing <= 1.0 / (NODES - 1)


cdef bint possible_state(const SequenceSettings* settings, const Sequence* state) noexcept:
    cdef double count = state.count
    if not (0 <= count <= (settings.population or 2.0 ** 53) and count == <long long>count):
        return False
    if is_uncapped(settings):
        return possible_uncapped(state)
    if not (0 <= state.total <= count and 0 <= state.squares <= count):
        return False
    if not (0 <= state.empty_after <= count and 0 <= state.drift_after <= count):
        return False
    if settings.method == MIXTURE and (state.empty_after or state.drift_after):
        return False
    if state.empty_after:       # the rest is never read again
        return True
    if not (0 <= state.limits[1] and 0 <= state.limits[0] <= 1 - state.limits[1]):
        return False
    if settings.method == MIXTURE and count > 0:
        if settings.population and not (count <= state.weights and 0 <= state.weighted <= state.weights):
            return False
        return possible_wealth(wealth_of(state, 0), count) and possible_wealth(wealth_of(state, 1), count)
    if settings.method != BETTING or count == 0:
        return state.weights >= 0 and state.penalty >= 0
    return ((not settings.want_lower or possible_bettor(&state.bettors[0]))
            and (not settings.want_upper or possible_bettor(&state.bettors[1])))


@cython.final
cdef class Sequences:
    """Advances `states`, a row of `state_size` for each column, and `latest`, a row of its two limits."""

    cdef SequenceSettings settings
    cdef double[:, ::1] state_rows, limit_rows
    cdef bint stale         # whether rows have come since `latest` was refreshed
    cdef readonly object states
    cdef object latest

    def __cinit__(self, Method method, bint want_lower, bint want_upper, double u, double low, double high,
                  double population, states not None, latest not None):
        self.settings = SequenceSettings(method, want_lower, want_upper, u, low, high, population)
        self.state_rows = self.states = states
        self.limit_rows = self.latest = latest
        self.stale = True

    cdef inline Sequence* state(self, Py_ssize_t column) noexcept nogil:
        return <Sequence*>&self.state_rows[column, 0]

    def possible(self):
        """Whether the counts, sums and grids of every state are in the ranges that the kernels keep them in."""
        cdef Py_ssize_t j
        for j in range(self.state_rows.shape[0]):
            if not possible_state(&self.settings, self.state(j)):
                return False
        return True

    def limits(self):
        """`latest`, brought up to date. It is not a copy."""
        cdef Py_ssize_t j
        if self.stale:
            for j in range(self.state_rows.shape[0]):
                kernels.refresh(&self.settings, self.state(j), &self.limit_rows[j, 0])
            self.stale = False
        return self.latest

    def copy(self):
        cdef SequenceSettings s = self.settings
        return Sequences(s.method, s.want_lower, s.want_upper, s.u, s.low, s.high, s.population, self.states.copy(),
                         self.latest.copy())

    def push(self, number):
        """Take one value of a single column. False, with nothing changed, if it cannot be taken."""
        cdef double x
        try:
            x = number
        except OverflowError:
            return False
        if (self.state_rows.shape[0] > 1 or not self.settings.low <= x <= largest_entry(&self.settings)
                or 0 < self.settings.population <= self.state(0).count):
            return False
        kernels.take(&self.settings, self.state(0), &x, 1, &self.limit_rows[0, 0])
        self.stale = True
        return True

    def extend(self, Source values not None, Crew crew not None):
        """After an error the states are spoilt."""
        cdef int status
        with nogil:
            status = kernels.take_table(&self.settings, self.state(0), &values.table, &self.limit_rows[0, 0],
                                        &crew.team)
        self.stale = True
        crew.check(status)

    def observe(self, Source values not None, double[:, ::1] lower not None, double[:, ::1] upper not None,
                Crew crew not None):
        """As `extend`, but it writes the limits after every row, and not `latest`."""
        cdef int status
        with nogil:
            status = kernels.observe_table(&self.settings, self.state(0), &values.table, &lower[0, 0], &upper[0, 0],
                                           &crew.team)
        crew.check(status)
