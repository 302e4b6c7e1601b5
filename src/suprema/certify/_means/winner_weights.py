"""Learned weights for the winner of two-valued scores. docs/theory/winner.md has the proofs.

A union bound may give the columns unequal shares of alpha. For two-valued scores those shares, the *weights*, can be
learned from the same rows. `softmax_limit` and `simulated_limit` are two ways, and a `Contest` is what they share.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core import checks, costs
from ..._core.formulas import binomial_upper
from ..._core.parallel import Job, Schedule
from ..._core.table import Table
from ..._core.types import Bools, Floats, Indices, Integers, Seed
from ..._kernels import winner as kernels

# One two-valued column against its rivals, and its confidence limit for a given weight.

# This part of alpha is shared equally, so that a column has a limit whatever its weight. The rest follows the weights.
FLOOR_SHARE = 0.2


@dataclass(frozen=True)
class Contest:
    """Column `index` is wrong on `n_errors` of `n_rows`. Its limit may fail with probability exp(-u).

    For each column, `wins` counts the rows where `index` is right and it is wrong, and `losses` the reverse.
    Limits are upper limits on the error rate, which keep their precision where errors are rare.
    """

    index: int
    n_rows: int
    n_errors: int
    wins: Floats
    losses: Floats
    u: float

    @property
    def n_columns(self) -> int:
        return len(self.wins)

    @property
    def weight_matters(self) -> bool:
        """With no rival, or no right row, the limit is the uncorrected one."""
        return self.n_columns > 1 and self.n_errors < self.n_rows

    def uncorrected_limit(self) -> float:
        return self._clopper_pearson(self.n_errors, 1)

    def floor_limit(self, n_errors: int) -> float:
        """The limit of a column with `n_errors` and no weight."""
        return self._clopper_pearson(n_errors, FLOOR_SHARE / self.n_columns)

    def weighted_limit(self, weight: float) -> float:
        share = FLOOR_SHARE / self.n_columns + (1 - FLOOR_SHARE) * weight
        return self._clopper_pearson(self.n_errors, min(share, 1))

    def _clopper_pearson(self, n_errors: int, share: float) -> float:
        errors, rows = np.array([float(n_errors)]), np.array([float(self.n_rows)])
        return float(binomial_upper(errors, rows, self.u - math.log(share))[0])


# Softmax weights: a column's weight is 1 over its effective number of rivals. Nothing is random.


def softmax_limit(contest: Contest) -> float:
    """An upper limit on the error rate.

    The estimate of the weight depends on r, the fewest errors that the floor would not reject at the true rate. Each
    r stands for a range of rates, so the ranges are ruled out in turn, from the highest, until one survives.
    """
    rivals = np.arange(contest.n_columns) != contest.index
    wins, losses = contest.wins[rivals], contest.losses[rivals]
    n, k = contest.n_rows, contest.n_errors
    sharpness = 2 * math.sqrt(n)  # the weights go as exp(sharpness * true mean)

    r, highest = k, contest.floor_limit(k)
    while True:
        # At least this many wrong rows are averaged, which keeps the argument of the second logarithm above 1/2.
        n_wrong = max(r, math.ceil(2 * sharpness * highest))
        per_win = math.log1p(sharpness * (1 - highest) / (n - r))
        per_loss = -n_wrong * math.log1p(-sharpness * highest / n_wrong) / max(k, n_wrong)
        with np.errstate(over="ignore"):  # infinitely many rivals leave the weight 0, which is safe
            effective_rivals = 1 + np.exp(per_loss * (losses + max(n_wrong - k, 0)) - per_win * wins).sum()
        limit = contest.weighted_limit(1 / effective_rivals)
        lowest = contest.floor_limit(r - 1) if r > 0 else 0.0
        if limit > lowest:
            return min(highest, limit)
        r, highest = r - 1, lowest


# The rivals of one column, a bit per row, as the simulation reads them.

WORD = 64  # rows


class Rivals(NamedTuple):
    """The struct of that name in pyx/winner/api.pxd, with the likeliest to beat the winner first."""

    disagreements: NDArray[np.uint64]
    right_words: int
    margins_needed: Integers

    def strongest(self, count: int) -> "Rivals":
        return Rivals(self.disagreements[:count], self.right_words, self.margins_needed[:count])


def check_rivals_fit(table: Table) -> None:
    n, m = table.shape
    checks.result_fits("a bit for each entry of values", n * m // 8, 'use method="softmax"')


def packed_rivals(table: Table, contest: Contest, right_value: float) -> Rivals:
    """A column is right on the rows where it has `right_value`."""
    own = table.column(contest.index)
    # A row on which all columns agree adds the same to each, so it needs no weight.
    contested = _contested_rows(table, own)
    sections = np.flatnonzero(contested & (own == right_value)), np.flatnonzero(contested & (own != right_value))
    right_words, wrong_words = (max(1, -(-len(rows) // WORD)) for rows in sections)

    order = _by_strength(contest)
    places = np.argsort(order)
    packed = np.zeros((len(order), right_words + wrong_words), dtype="<u8")
    for columns, slab in table.slabs():
        differs = own != slab.dense().T
        for rows, first_word in zip(sections, (0, right_words), strict=True):
            bits = np.packbits(differs.take(rows, axis=1), axis=1, bitorder="little")
            packed.view(np.uint8)[places[columns], 8 * first_word : 8 * first_word + bits.shape[1]] = bits
    # The winner is the first column with the largest sum, so it must be strictly ahead of the earlier ones.
    return Rivals(packed[:-1], right_words, (order[:-1] < contest.index).astype(np.int64))


def _contested_rows(table: Table, own: NDArray[np.float64]) -> Bools:
    contested = np.zeros(len(own), dtype=np.bool_)
    for _, slab in table.slabs():
        contested |= (own != slab.dense().T).any(axis=0)
        if contested.all():
            break
    return contested


def _by_strength(contest: Contest) -> Indices:
    """All columns, by the winner's lead over them in standard errors, and the winner itself last."""
    lead = (contest.wins - contest.losses) / np.sqrt(np.maximum(contest.wins + contest.losses, 1))
    lead[contest.losses == 0] = np.finfo(np.float64).max  # only phantom rows can put such a rival ahead
    lead[contest.index] = np.inf
    return np.argsort(lead, kind="stable")


# Simulated weights: a column's weight is its chance of winning again when the rows are weighed at random.
#
# Near-copies split that chance between them, so they cost little. The guarantee averages over the seed.

N_WINS = 100  # the chance of a win is estimated to about 10%, which moves a width by 1 to 3%
MOST_DRAWS = 65_536  # with fewer wins than N_WINS in so many, the floor's limit stands
# Among many columns a win is rare, so they get up to this many times the draws, if the table is small.
MOST_EXTRA, COLUMNS_PER_EXTRA, CHEAP_ENTRIES = 4, 500, 20_000_000
N_ROUNDS = 4  # each starts from the limit that the one before proved; later ones would add next to nothing
SCREENING_RIVALS = 32  # most draws are lost to one of the strongest few
FEWEST_IN_BATCH = 16  # draws, so that threads have something to share
BATCH_GROWTH = 0.25  # the most that a batch adds to the draws so far, and so the most work that can be wasted

# The struct of that name in pyx/winner/api.pxd.
RAMP = np.dtype([("start", np.float32), ("slope", np.float32)])
DRAW = np.dtype(
    [
        ("number", np.int64),
        ("first_phantom", np.int64),
        ("n_phantoms", np.int64),
        ("n_beaten", np.int64),
        ("right", RAMP),
        ("wrong", RAMP),
        ("phantom", RAMP),
    ]
)
HEAVIEST = 255  # the weight of a row that arrives at once
CELLS = 2**16  # the kernel draws a row's position as one of so many equal cells
ROUNDING = 2.0**-20  # of the root of HEAVIEST; it exceeds all of the kernel's float32 roundings together


def simulated_limit(contest: Contest, rivals: Rivals, rng: Seed, schedule: Schedule) -> float:
    """An upper limit on the error rate."""
    limit = contest.floor_limit(contest.n_errors)
    with schedule.job(N_ROUNDS, N_WINS * rivals.disagreements.size * WORD * costs.WEIGH_ENTRY) as job:
        draws = Draws(contest, rivals, checks.generator(rng), job)
        for _ in range(N_ROUNDS):
            clock = draws.clock_at_last_win(limit)
            if clock is None:
                break
            limit = contest.weighted_limit((N_WINS - 1) / clock)
            job.advance(1)
    return limit


class Draws:
    """The draws of one call, played only as far as they are needed.

    The trial error rate falls from round to round, and a rival that is beaten at one rate is beaten at every lower
    one. So each draw resumes at the rival that stopped it.
    """

    def __init__(self, contest: Contest, rivals: Rivals, generator: "np.random.Generator", job: Job):
        self.rivals, self.job = rivals, job
        n, k = contest.n_rows, contest.n_errors
        self.n_rows = n
        self.lowest_rate = contest.uncorrected_limit()
        fewest_errors = bisect_left(range(k), True, key=lambda r: contest.floor_limit(r) > self.lowest_rate)

        # Any cap is valid, and this one depends on the shape alone.
        extra = min(MOST_EXTRA, contest.n_columns // COLUMNS_PER_EXTRA, CHEAP_ENTRIES // (n * contest.n_columns))
        self.count = MOST_DRAWS * max(1, extra)
        self.seed = checks.draw_seed(generator)
        self.wrong_span = generator.standard_gamma(k + 1, self.count)
        self.right_span = generator.standard_gamma(n - fewest_errors + 1, self.count)
        self.clock = generator.standard_exponential(self.count).cumsum()
        # Phantoms are a unit Poisson process from the end of the wrong rows' span, with one more point at that end,
        # up to where they stop having weight.
        self.phantom_span = np.maximum(n * contest.floor_limit(k) / 2 - self.wrong_span, 0)
        self.n_phantoms = generator.poisson(self.phantom_span)
        self.n_beaten = np.zeros(self.count, dtype=np.int64)
        self.hopeful = np.zeros(self.count, dtype=np.bool_)
        self.n_screened = 0

    def clock_at_last_win(self, error_rate: float) -> float | None:
        """The clock reading of draw number N_WINS among those won at `error_rate`, if there are so many."""
        n_rivals = len(self.rivals.disagreements)
        start, wins_needed = 0, N_WINS
        while start < self.count:
            stop = min(start + max(wins_needed, FEWEST_IN_BATCH, int(BATCH_GROWTH * start)), self.count)
            self._screen(stop)
            undecided = start + np.flatnonzero(self.hopeful[start:stop] & (self.n_beaten[start:stop] < n_rivals))
            self.n_beaten[undecided] = self._play(undecided, error_rate, self.rivals)
            won = start + np.flatnonzero(self.n_beaten[start:stop] == n_rivals)
            if len(won) >= wins_needed:
                return float(self.clock[won[wins_needed - 1]])
            start, wins_needed = stop, wins_needed - len(won)
        return None

    def _screen(self, stop: int) -> None:
        """A draw that is lost even at the lowest rate that a round can try need never be played again."""
        if stop > self.n_screened:
            fresh, strongest = np.arange(self.n_screened, stop), self.rivals.strongest(SCREENING_RIVALS)
            self.hopeful[fresh] = self._play(fresh, self.lowest_rate, strongest) == len(strongest.disagreements)
            self.n_screened = stop

    def _play(self, numbers: Indices, error_rate: float, rivals: Rivals) -> Integers:
        """How many of `rivals`, from the first on, the winner beats in each of those draws."""
        draws = self.described(numbers, error_rate)
        if len(draws):
            kernels.play(*rivals, self.seed, draws, self.job.crew())
        return draws["n_beaten"]

    def described(self, numbers: Indices, error_rate: float) -> NDArray[np.void]:
        """Those draws as the kernel takes them. Every rounding goes against the winner."""
        # A row's time is its position over its rate, and its weight ends at the time n / 2.
        right_end, wrong_end = self.n_rows * (1 - error_rate) / 2, self.n_rows * error_rate / 2
        with np.errstate(divide="ignore", over="ignore"):
            right_step = np.minimum(self.right_span[numbers] / right_end / CELLS, 1)  # from 1 on, no row has weight
        wrong_reach = self.wrong_span[numbers] / wrong_end

        draws = np.zeros(len(numbers), DRAW)
        draws["number"], draws["n_beaten"] = numbers, self.n_beaten[numbers]
        # A right row arrives at the end of its cell, and the others at the start of theirs.
        _set_ramp(draws["right"], 1 - right_step - ROUNDING, right_step)
        _set_ramp(draws["wrong"], 1 + ROUNDING, wrong_reach / CELLS)
        _set_ramp(draws["phantom"], 1 - wrong_reach + ROUNDING, self.phantom_span[numbers] / wrong_end / CELLS)
        draws["first_phantom"] = np.ceil(HEAVIEST * np.clip(1 - wrong_reach + ROUNDING, 0, 1) ** 2)
        draws["n_phantoms"] = self.n_phantoms[numbers]
        return draws


def _set_ramp(ramp: NDArray[np.void], start: Floats | float, slope: Floats) -> None:
    ramp["start"], ramp["slope"] = math.sqrt(HEAVIEST) * start, math.sqrt(HEAVIEST) * slope
