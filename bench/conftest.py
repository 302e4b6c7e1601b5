"""Each benchmark is a race: suprema and its rivals do the same job, one after the other, in one process."""

import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import suprema as sp

SECONDS = 0.4  # for each contender, though a slow one still runs twice unless it takes over 20 s


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def rounds(first):
    return max(1, min(200, int(SECONDS / first)))


def best(call):
    first = once(call)
    return first if first > 20 else min(first, *(once(call) for _ in range(rounds(first))))


@pytest.fixture
def race(benchmark, request):
    """`race(label, ours, {rival: call}, target)`: `target` is the least wanted ratio to the fastest rival.

    `threads` is how many BLAS may use.
    """

    def run(label, ours, rivals, target=None, threads=1):
        def discarding():  # a result that is held changes what the allocator does next
            ours()

        with threadpool_limits(threads):
            times = {name: best(call) for name, call in rivals.items()}
            benchmark.pedantic(discarding, rounds=2 + rounds(once(ours)))
        benchmark.extra_info.update(label=label, section=request.module.__doc__, rivals=times, target=target)

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pytest_benchmark_update_machine_info(config, machine_info):
    blas = [
        f"{pool['internal_api']} {pool.get('architecture')}" for pool in threadpool_info() if pool["user_api"] == "blas"
    ]
    machine_info.update(build=sp.instruction_set(), numpy=np.__version__, blas=blas[0] if blas else "unknown")
