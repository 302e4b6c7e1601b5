"""The limit on any one result or working array."""

from .digits import at_most

MAX_RESULT_BYTES = 2**34


def result_fits(what: str, n_bytes: float, cure: str) -> None:
    """Refuse an array above the limit. Call it before allocating: the system may grant memory that it lacks."""
    if n_bytes > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {at_most(n_bytes / 2**30)} GiB, above the limit of {MAX_RESULT_BYTES >> 30} GiB; {cure}"
        )


def copy_fits(argument: str, n_entries: int) -> None:
    """Refuse to expand an input that takes little memory as given, such as a range or a broadcast array."""
    result_fits(f"{argument}, as an array of floats,", 8 * n_entries, "pass fewer entries")
