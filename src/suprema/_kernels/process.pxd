# The constants that pyx/process shares with Python.

# What an instruction computes from its registers a, b and c. True and false are 1.0 and 0.0.
# Stored graphs hold these numbers, so a new operation goes last, and pyx/process/reading.pxd names the last.
cpdef enum Operation:
    COPY
    DRAW                    # from the law whose number is `detail`
    TAKE                    # entry a of the constant array whose number is `detail`
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    REMAINDER
    POWER
    SUBTRACT_FROM           # b - a
    DIVIDE_INTO             # b / a
    GREATER
    GREATER_EQUAL
    MINIMUM
    MAXIMUM
    AT_MOST                 # the minimum, where b is known not to be NaN; in a graph, that operand comes first
    AT_LEAST                # the same for the maximum
    ABSOLUTE
    COPY_SIGN
    FLOOR
    RINT
    SQRT
    EXP
    EXPM1
    LOG
    LOG1P
    LESS
    LESS_EQUAL
    EQUAL
    NOT_EQUAL
    AND
    OR
    WHERE                   # b where a is true, and otherwise c
    DOT                     # a weighted sum; the array `detail` lists a register and its weight in turn
    SIN
    COS
    GAMMA                   # a draw of shape a; the law `detail` is the normal one
    LOG_GAMMA               # the logarithm of that draw, which does not underflow
    POISSON                 # a draw of rate a
    BINOMIAL                # a draw of a trials, whose probability b is at most 1/2
    CHECK_NUMBER            # a fault unless b <= a <= c; `detail` is the number of the check
    CHECK_COUNT             # the same, or if a is not whole
    CHECK_INDEX             # the same again, with another Cause

cpdef enum Special:
    RUNNING = -1            # in place of a register: the last instruction's result, which need not be stored

# Why a run ended early.
cpdef enum Cause:
    NO_FAULT
    NAN_STATE
    BAD_INDEX               # of TAKE
    BAD_ARRAY_INDEX         # of CHECK_INDEX
    BAD_PARAMETER
