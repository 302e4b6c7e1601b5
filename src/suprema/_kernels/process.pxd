# The constants that pyx/process shares with Python.

# What an instruction computes from its registers a, b and c. True and false are 1.0 and 0.0.
# Stored programs hold these numbers, so a new operation goes last, and pyx/process/reading.pxd names the last.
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
    MULTIPLY_ADD            # a * b + c, rounded twice, as NumPy would
    MULTIPLY_MULTIPLY       # a * b * c
    ADD_ADD                 # a + b + c
    SUBTRACT_ADD            # a - b + c
    MINIMUM
    MAXIMUM
    AT_MOST                 # the minimum, where a is known not to be NaN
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

# Why a run ended early.
cpdef enum Cause:
    NO_FAULT
    NAN_STATE
    BAD_INDEX
