"""The running state of ABMonitor, and the searches of QuantileMonitor.

Each step waits for the one before, so there is one build. A call takes all of its rows or none. It keeps the GIL,
so callers pass long batches in pieces, and answer Ctrl-C between them.
"""
cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memmove

from monitors.effects cimport N_STAKES, UNITS_PER_LOG, Bets, Wealth, lower_limit, settle, take_logarithms

from suprema._kernels.runtime import BadEntry


class WrongShare(ValueError):
    """The assignments contradict the share. The arguments are the units and the treated ones, when they first do."""


cdef inline double as_double(number) except? -1:
    """An integer beyond the range of floats becomes infinite, and so is turned away."""
    try:
        return number
    except OverflowError:
        return INFINITY


cdef inline bint within(double x, double low, double high) noexcept:
    return isfinite(x) and low <= x <= high


cdef check_entries(const double[:, :] rows, double low, double high):
    cdef Py_ssize_t i, j
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            if not within(rows[i, j], low, high):
                raise BadEntry


# The declared share, and the beta-binomial mixture that tests it; see docs/theory/racing.md.
cdef struct Share:
    double treated, control     # the chances, which add to 1
    double strength             # the prior is Beta(strength * treated, strength * control)
    double threshold            # the mixture's ratio reaches this with probability at most its inverse

# The assignments so far, and that ratio.
cdef struct Assignments:
    int64_t n_units, n_treated
    double ratio


cdef inline bint assign(Assignments* seen, const Share* share, bint treated) noexcept:
    """Count one more unit. False if the share is then refuted."""
    cdef double chance = share.treated if treated else share.control
    cdef double alike = seen.n_treated if treated else seen.n_units - seen.n_treated
    seen.ratio *= (share.strength * chance + alike) / ((share.strength + seen.n_units) * chance)
    seen.n_units += 1
    seen.n_treated += treated
    return seen.ratio < share.threshold


@cython.final
cdef class Effects:
    """Advances `totals` and `wealth` in place. `share`, `bets` and `seen` are their structs, as dicts.

    `totals[column]` has the sums of the rescaled outcomes of the controls and of the treated. `wealth[column]` has
    a struct Wealth for the outcomes, and one for 1 minus the outcomes, which gives the upper limit.
    """

    cdef Share share
    cdef Bets bets
    cdef double low, high
    cdef double[:, ::1] sums
    cdef double[:, :, :, ::1] wealths
    cdef readonly Assignments seen
    cdef readonly object totals, wealth

    def __cinit__(self, Share share, Bets bets, double low, double high, Assignments seen, totals, wealth):
        if wealth.shape != (len(totals), 2, 2, N_STAKES):
            raise ValueError(f"its wealth has shape {wealth.shape}")
        self.share, self.bets, self.low, self.high, self.seen = share, bets, low, high, seen
        self.sums = self.totals = totals
        self.wealths = self.wealth = wealth

    cdef inline Wealth* wealth_of(self, Py_ssize_t column, bint mirrored) noexcept:
        return <Wealth*>&self.wealths[column, <int>mirrored, 0, 0]

    cdef inline void take(self, Py_ssize_t column, double outcome, bint treated, int64_t unit) noexcept:
        """`unit` counts from 1."""
        cdef double y = (outcome - self.low) / (self.high - self.low)
        cdef double guess = (0.5 + self.sums[column, 0] + self.sums[column, 1]) / unit
        cdef double weight = 1 / self.share.treated if treated else -1 / self.share.control
        settle(self.wealth_of(column, False), &self.bets, y, guess, weight)
        settle(self.wealth_of(column, True), &self.bets, 1 - y, 1 - guess, weight)
        self.sums[column, <int>treated] += y
        if unit % UNITS_PER_LOG == 0:
            take_logarithms(self.wealth_of(column, False))
            take_logarithms(self.wealth_of(column, True))

    def push(self, number, arm):
        """Take one unit of a single column. False, with nothing changed, if it cannot be taken."""
        cdef double outcome = as_double(number), treated = as_double(arm)
        cdef Assignments seen = self.seen
        if self.sums.shape[0] > 1 or not within(outcome, self.low, self.high) or (treated != 0 and treated != 1):
            return False
        if not assign(&seen, &self.share, treated == 1):
            return False
        self.take(0, outcome, treated == 1, seen.n_units)
        self.seen = seen
        return True

    def extend(self, const double[:, :] outcomes not None, const double[:] treated not None):
        """The caller has checked that `treated` is 0 or 1."""
        cdef Assignments seen = self.seen
        cdef Py_ssize_t i, j
        check_entries(outcomes, self.low, self.high)
        for i in range(outcomes.shape[0]):
            if not assign(&seen, &self.share, treated[i] == 1):
                raise WrongShare(seen.n_units, seen.n_treated)
        for j in range(self.sums.shape[0]):
            for i in range(outcomes.shape[0]):
                self.take(j, outcomes[i, j], treated[i] == 1, self.seen.n_units + i + 1)
        self.seen = seen

    def limits(self, Py_ssize_t column, double u):
        """The lower and upper limits on the rescaled effect, each wrong with probability at most exp(-u)."""
        return (lower_limit(self.wealth_of(column, False), &self.bets, self.seen.n_units, u),
                -lower_limit(self.wealth_of(column, True), &self.bets, self.seen.n_units, u))

    def copy(self):
        return Effects(self.share, self.bets, self.low, self.high, self.seen, self.totals.copy(), self.wealth.copy())


ctypedef fused sorted_entry:
    double
    int64_t


cdef inline Py_ssize_t count_below(const sorted_entry* entries, Py_ssize_t size, sorted_entry x) noexcept:
    cdef Py_ssize_t middle, low = 0, high = size
    while low < high:
        middle = (low + high) // 2
        if entries[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


def merge_sorted(double[:, ::1] rows not None, Py_ssize_t n_sorted, const double[:, :] new not None):
    """Merge each sorted row of `new` into the sorted start of that row of `rows`. Returns the length now sorted."""
    cdef Py_ssize_t j, k, place, end
    cdef double* row
    for j in range(rows.shape[0]):
        row, end = &rows[j, 0], n_sorted
        for k in range(new.shape[1] - 1, -1, -1):       # from the largest, so that each old entry moves once
            place = count_below(row, end, new[j, k])
            memmove(row + place + k + 1, row + place, (end - place) * sizeof(double))
            row[place + k], end = new[j, k], place
    return n_sorted + new.shape[1]


cdef inline double of_rank(const double[::1] values, const int64_t[::1] ranks, int64_t rank) noexcept:
    return values[count_below(&ranks[0], ranks.shape[0], rank)] if rank > 0 else -INFINITY


def order_statistic(const double[::1] values not None, const int64_t[::1] ranks not None,
                    const double[::1] others not None, int64_t rank):
    """The row of this rank, from 1, among some sorted `others` and rows at sorted `values`, which `ranks` counts up."""
    cdef int64_t n_counted = ranks[ranks.shape[0] - 1] if ranks.shape[0] else 0
    # Search for how many of `others` are among the lowest `rank` rows.
    cdef int64_t middle, low = max(0, rank - n_counted), high = min(others.shape[0], rank)
    while low < high:
        middle = (low + high) // 2
        if others[middle] < of_rank(values, ranks, rank - middle):
            low = middle + 1
        else:
            high = middle
    return max(others[low - 1] if low > 0 else -INFINITY, of_rank(values, ranks, rank - low))
