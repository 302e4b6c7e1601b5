"""Declare jobs, and make each a group of pytest-benchmark cases with a case for each contender.

    @races(Job(f"sort, {n:,} rows", n, usual=["NumPy"], target=2) for n in (1000, 10**6))
    def test_sort(rng, n):
        x = rng.random(sized(n, 100))
        return Calls(lambda: our_sort(x), lambda: np.sort(x), agree=close)

The function runs once for each selected job, as its first case starts. Build inputs and import peers only there.
"""

import functools
import math
import re
import time
import tracemalloc

import numpy as np
import pytest
from runs import OURS, READ, TWIN
from threadpoolctl import threadpool_limits

MOST_ROUNDS = 200
OUR_SECONDS, RIVAL_SECONDS = 2.0, 1.0  # no contender gets more rounds than fit in this time, but each gets one

is_small = False  # conftest.py sets it from --small, before any race is imported


def sized(full, small):
    return small if is_small else full


class Job:
    """What is known of a job before it runs. `arguments` go to the function that builds it.

    usual, tuned: the names of the rivals: usual code, and our own method in NumPy or Numba. The fastest of each counts.
    target, tuned_target: the least wanted ratio to each.
    tolerated: for a `target` that is known to be missed, the ratio below which check.py fails all the same.
    twin: the twin in `suprema.reference` runs too.
    read: so does a call that reads the input once, which no method can beat.
    seconds, megabytes: the most that suprema should take.
    differs: how the rival's job differs from ours, if it does. It is printed in the table.
    yardstick: the rival is only a measure of cost, such as the same call without an option, so it is no loss.
    tenth: the label of the same job on a tenth of the input.
    once: the contenders that take seconds, and so run a single time.
    threads: how many BLAS may use.
    """

    def __init__(
        self,
        label,
        *arguments,
        usual=(),
        target=None,
        tolerated=None,
        tuned=(),
        tuned_target=None,
        twin=False,
        read=False,
        seconds=None,
        megabytes=None,
        differs="",
        yardstick=False,
        tenth=None,
        once=(),
        threads=1,
    ):
        self.label, self.arguments, self.once, self.threads = label, arguments, once, threads
        self.contenders = [OURS, *usual, *tuned, *[TWIN] * twin, *[READ] * read]
        self.info = {
            "rivals": {"usual": list(usual), "tuned": list(tuned), "twin": [TWIN] * twin},
            "targets": {"usual": target, "tuned": tuned_target},
            "tolerated": tolerated,
            "most_seconds": seconds,
            "most_megabytes": megabytes,
            "differs": differs,
            "yardstick": yardstick,
            "tenth": tenth,
        }
        self.calls = None  # set while the job's cases run

    def __repr__(self):
        return self.label


class Calls:
    """A built job. `theirs` are in the order usual, tuned, twin, read. One that compiles must have been called before.

    agree: `agree(our result, their result)` asserts that a rival found what we did. See agreement.py.
    check: `check(our result)` is true of a right result. A job with no rival needs it.
    """

    def __init__(self, ours, *theirs, agree=None, check=None):
        assert agree if theirs else check, "nothing would check the result"
        self.ours, self.theirs, self.agree, self.check = ours, theirs, agree, check

    @functools.cached_property
    def our_result(self):
        """suprema's own case sets this, unless -k has left that case out."""
        return self.ours()


def races(*jobs):
    """Turn a function that returns a job's `Calls` into a test. Each argument is a `Job`, or yields some."""
    jobs = [job for each in jobs for job in ([each] if isinstance(each, Job) else each)]
    cases = [
        pytest.param(job, name, id=f"{selectable(job.label)}-{selectable(name)}")
        for job in jobs
        for name in job.contenders
    ]

    def as_test(build):
        @pytest.mark.parametrize(("job", "contender"), cases)
        def test(benchmark, request, job, contender):
            if job.calls is None:
                job.calls = build(np.random.default_rng(0), *job.arguments)
            benchmark.group = job.label
            benchmark.extra_info.update(job.info, contender=contender, section=request.module.__doc__, checked=False)
            with threadpool_limits(job.threads):
                run_case(benchmark, request.config, job, contender)
            benchmark.extra_info["checked"] = True  # the plugin saves the time of a wrong answer too

        return test

    return as_test


def selectable(label):
    """-k takes no spaces or commas."""
    return re.sub(r"[^\w.+-]+", "_", label.replace(",", "")).strip("_")


def run_case(benchmark, config, job, contender):
    calls = job.calls
    call = dict(zip(job.contenders, [calls.ours, *calls.theirs], strict=True))[contender]
    if is_small or benchmark.disabled or contender in job.once:
        rounds = 1
    else:
        rounds = rounds_for(call, config, OUR_SECONDS if contender == OURS else RIVAL_SECONDS)
    # Plain `benchmark(call)` has no upper limit on time, and makes two calls that it does not count.
    result = benchmark.pedantic(call, rounds=rounds)
    if contender == OURS:
        calls.our_result = result
        assert calls.check is None or calls.check(result), "a wrong result"
        if job.info["most_megabytes"]:
            benchmark.extra_info["megabytes"] = peak_megabytes(call)
    elif contender != READ:
        assert calls.agree(calls.our_result, result) is None, "`agree` must assert, and return nothing"


def rounds_for(call, config, most_seconds):
    """Warm up with one call, and return the rounds that the plugin's options ask for, within our limits."""
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    max_time = float(config.getoption("benchmark_max_time"))
    wanted = max(min(math.ceil(max_time / seconds), MOST_ROUNDS), config.getoption("benchmark_min_rounds"))
    return max(1, min(wanted, int(max(most_seconds, max_time) / seconds)))


def peak_megabytes(call):
    """What Python and NumPy allocate. A kernel's own scratch is not seen: resources.py measures that."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
