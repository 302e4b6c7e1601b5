# The state of a traversal.
#
# A *centre* is a column that has joined the net, and its *rank* is its place in the order. An *open* column is neither
# a centre nor a copy of one. A column *meets* a centre when its distance is lowered to allow for that centre. The
# *batch* is the latest centres, which some open columns have not met, and a *slot* is a place in it. A *flush* lets
# every open column meet the whole batch, so that the table is read once a batch and not once a centre.
#
# A *distance* is the root of a sum of squares over `divisor`, and a *length* is Euclidean.
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t

from common.simd cimport f64v, u64v
from common.table cimport Table
from common.team cimport Team
from nets.api cimport Net
from suprema._kernels.nets cimport Route

cdef enum:
    BATCH = 64              # most centres in a batch: a set of slots is then the bits of one word
    ROW_GROUP = 32          # copies of columns are padded to a multiple of this: the int16s of the widest vector
    MAX_DIRECTIONS = 32     # of a sketch's projection
    SHORT_ROWS = 128        # up to here, a column is *short*: its squares add in turn, so lanes can run across centres
    BOX_ROWS = 16           # most rows for which boxes may be used
    FAN = 16                # parts of a box: the nodes four levels below it in the tree

cdef extern from * nogil:
    const double GOLDEN_SECTION "0.6180339887"      # its multiples fall evenly, and in step with no period of a table


cdef struct Sketch:
    float place_error           # of the projection
    float unit, square, error   # of the rounded column: its step, its squared length, its distance from the column


cdef struct Sketches:
    Sketch* of                  # per column
    float* places               # every column's projection
    int16_t* rounded            # every column, in whole multiples of its unit
    double* origin              # per row, what is subtracted from every column
    double* basis               # the orthonormal directions
    double gain, to_length      # the second turns a distance into a length
    Py_ssize_t n_directions, width
    double* spare               # per worker: `width` columns
    # The sketches of the batch again, with the slots side by side so that they fill vectors.
    float[MAX_DIRECTIONS * BATCH] batch_places
    float[BATCH] batch_place_error, batch_unit, batch_square, batch_error
    uint32_t* batch_pairs       # the rounded columns, two rows to an entry; NULL for long columns


# For each part of a box: the range of each row, the column that is farthest from the centres, and its distance.
cdef struct Box:
    double[BOX_ROWS][FAN] low, high
    double[FAN] distance, farthest


# The columns are sorted by leaf, and within one they keep their order. A *place* is a position in that list.
cdef struct Boxes:
    Py_ssize_t n_leaves
    Box* nodes                  # the parts of node k are the nodes or leaves from FAN k on; node 0 holds everything
    f64v* runs                  # for each vector of places: the rows, the least sum of squares, and its centre's rank
    int32_t* start              # per leaf, its first place, which starts a vector
    int32_t* place              # per column
    int32_t* column             # per place
    Py_ssize_t farthest         # of all columns


cdef struct Bits:
    u64v* packed
    Py_ssize_t n_vectors        # per column
    int64_t* ones               # per column; two columns differ in at least the difference of these
    uint64_t* short_columns     # per column, if one word holds it
    int64_t* nearest            # per column, the count to its nearest centre


cdef struct SparseRows:
    double* entries             # by column, as float64
    double* squares             # per column
    Py_ssize_t* start           # the same entries by row
    Py_ssize_t* columns
    double* by_row
    double* products            # per column, with the newest centre


cdef struct Space:
    const Table* table
    Net* net
    Team* team
    Route route
    Py_ssize_t n, m, pitch      # `pitch` is n rounded up to ROW_GROUP
    double divisor              # n for root mean squares, or 1
    # The open columns, and how many centres each has met.
    Py_ssize_t n_open
    int64_t* open
    int64_t* seen
    int64_t* rank               # per column, the place in `order` of its nearest centre
    Py_ssize_t flushed          # every open column has met this many
    double* copy                # contiguous columns, or NULL; likewise the next
    float* narrow_copy
    double* pairs               # ALL_PAIRS
    double* batch               # for short columns: the centres of the batch, a row to every BATCH entries
    double* at_least            # SKETCHED: per column, 0 if its distance is exact, and otherwise a lower bound
    Sketches* sketches
    Boxes* boxes
    Bits* bits
    SparseRows* rows


cdef inline bint is_short(const Space* space) noexcept nogil:
    return space.batch != NULL


cdef inline Py_ssize_t sampled_column(const Space* space, Py_ssize_t k) noexcept nogil:
    """Column k of a sample that is spread over the table."""
    cdef double turns = GOLDEN_SECTION * (k + 1)
    return <Py_ssize_t>((turns - <int64_t>turns) * space.m)


cdef inline void meet(Space* space, Py_ssize_t column, Py_ssize_t rank, double distance) noexcept nogil:
    """Of two centres equally near, the earlier wins, in whichever order they are met."""
    cdef double* nearest = space.net.distance + column
    if distance < nearest[0] or (distance == nearest[0] and rank < space.rank[column]):
        nearest[0], space.rank[column] = distance, rank
