"""How many rows are enough, for any data."""

import math

from .._engine import checks
from .._engine.docstrings import with_shared_parameters
from .._engine.types import Side, Support
from .._inference import spending
from .._inference.sampling.sizes import relative_epsilon, rows_for_any_data, rows_for_two_values


@with_shared_parameters
def sample_size(
    epsilon: float,
    *,
    alpha: float = 0.05,
    n_functions: int | None = None,
    vc_dimension: int | None = None,
    side: Side = "two-sided",
    support: Support = (0, 1),
) -> int:
    """How many rows put every sample mean within `epsilon` of its true mean, whatever the data.

    Parameters
    ----------
    epsilon : float
        The largest error that you accept, on the data's own scale.
    :shared: alpha
    n_functions : int, optional
        How many means you will estimate; 1 if neither this nor `vc_dimension` is given.
    vc_dimension : int, optional
        The VC dimension of a class of functions that is too large to count. Given both, the smaller answer is used.
    :shared: side, support

    Returns
    -------
    int
        With this many rows, all the errors are at most `epsilon` with probability at least 1 - `alpha`.

    Raises
    ------
    ValueError
        If `epsilon` is not positive, or a count is not a whole number in its range.

    See Also
    --------
    progressive_sample : Stops as soon as the data allow, which is often far sooner.

    Notes
    -----
    The rows must be independent draws from one population, and the functions fixed in advance. It assumes the worst
    variance. For `n_functions` it is Hoeffding's inequality with Bonferroni's correction, and for `vc_dimension` a
    Rademacher bound. With ``support="binary"`` it is the number at which the limits of `mean_interval` are within
    `epsilon` whatever the count, which is about half as many.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.sample_size(0.01, n_functions=16_470)
    66991
    >>> sp.sample_size(0.02, support="binary")
    2451
    """
    epsilon = relative_epsilon(epsilon, support)
    alpha, n_sides = checks.level(alpha), checks.n_sides(side)
    if n_functions is not None:
        n_functions = checks.count("n_functions", n_functions, 1, math.inf)
    rows = rows_for_any_data(epsilon, spending.on_maximum(alpha, n_sides).u, n_functions, vc_dimension)
    if not isinstance(support, str) or (n_functions is None and vc_dimension is not None):
        return rows
    return min(rows, rows_for_two_values(epsilon, spending.equally(alpha, n_sides * (n_functions or 1))))
