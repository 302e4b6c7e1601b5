"""Rough costs of the kernels on one thread, in seconds.

They decide only how many threads or tasks a job is worth, never a result, so being within a factor of three will do.
"""

WAKE_THREAD = 2e-4  # a thread is woken only for at least this much work

# Signed sums
READ_ENTRY = 1e-10
ADD_ENTRY = 4e-11  # into a bucket; or five rows into an independent draw
TRANSFORM_SUM = 4e-10  # one draw of one column
SPARSE_FACTOR = 30  # not seconds: a stored entry costs this many dense ones, since it is not added in a vector
SCAN_ENTRY = 2e-11  # one draw's sign, in a scan for thresholds

WEIGH_ENTRY = 2e-11  # one bit of a rival, in one of the draws of `winner`
GAFFKE_COLUMN = 2e-6  # both limits of one column

# Statistics of columns, per entry
MOMENTS = 2e-10
POWER_SUMS = 4e-10
BLOCK_MEANS = 5e-10
COLUMN_SHAPES = 1e-9
SEQUENCE_ENTRY = 1e-8
SEQUENCE_LIMITS = 1e-7  # with the limits after it

# Nets, per entry
TRAVERSAL_READ = 1e-9
TRAVERSAL_CENTRE = 1e-12  # for each centre; most pairs are ruled out without being measured
PATH_PRODUCTS = 2e-9

# Simulation
WALK_STEP = 3e-10
COIN_STEP = 2e-11  # a walk of +1 and -1 takes 64 steps from one word
START_PATH = 3e-9
INSTRUCTION = 1e-10  # of a traced process, for one path
TABLE_DRAW = 1e-9
REFILL_LANE = 1e-8
