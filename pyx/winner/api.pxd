# The simulated weights of `winner`: what kernel.pyx offers, and the structs that it takes.
# docs/theory/winner.md defines a draw, and says when the winner wins it.
from libc.stdint cimport int64_t, uint64_t

from common.team cimport Team

cdef enum:
    WORD = 64       # rows whose bits share a word, and whose weights are drawn together


# Each rival has a run of words, with a bit set where it disagrees with the winner: first on the rows that the winner
# gets right, then on those that it gets wrong.
cdef struct Rivals:
    const uint64_t* disagreements
    const int64_t* margins_needed       # to beat each: 1 if a tie goes to the rival, and otherwise 0
    Py_ssize_t count, right_words, wrong_words

# A row that draws the 16-bit number u weighs ceil(max(0, start - slope * u)^2), and at most 255.
cdef struct Ramp:
    float start, slope

# What sets one draw apart. The layout is that of DRAW in certify/_means/winner_weights.py.
cdef struct Draw:
    int64_t number          # chooses the random streams, so a draw can be played again
    int64_t first_phantom   # its weight
    int64_t n_phantoms      # after the first
    int64_t n_beaten        # in: the rivals, from the first on, that need no test; out: those now beaten
    Ramp right, wrong, phantom


cdef struct Kernels:
    int (*play)(const Rivals*, uint64_t seed, Draw* draws, Py_ssize_t n_draws, Team*) noexcept nogil
