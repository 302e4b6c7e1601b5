"""The option --small, the life of a job's inputs, and what pytest-benchmark saves beside the times."""

import re

import numpy as np
import pytest
import racing
from threadpoolctl import threadpool_info

import suprema as sp

pytest.register_assert_rewrite("agreement")

SKIPPED, FAILED = set(), set()


def pytest_addoption(parser):
    parser.addoption("--small", action="store_true", help="run each contender once on a small input, to see it work")


def pytest_configure(config):
    """The plugin reads its options after this, so the name of a saved run can still change."""
    option = config.option
    racing.is_small = option.small
    if option.benchmark_save:
        commit = config.hook.pytest_benchmark_generate_commit_info(config=config)
        option.benchmark_save += (
            f"_{commit['id'][:10]}{'_uncommitted-changes' * commit['dirty']}_{sp.instruction_set()}"
        )
    if option.benchmark_autosave:  # which has the commit already
        option.benchmark_autosave += f"_{sp.instruction_set()}"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def job_of(item):
    return item.callspec.params.get("job") if hasattr(item, "callspec") else None


def pytest_runtest_teardown(item, nextitem):
    """Free a job's inputs after its last case."""
    job = job_of(item)
    if job is not None and job is not job_of(nextitem):
        job.calls = None


def pytest_runtest_logreport(report):
    if report.skipped:
        reason = report.longrepr[2]
        peer = re.search(r"could not import '(\w+)", reason)
        SKIPPED.add(f"{peer[1]} is not installed" if peer else reason)
    elif report.failed:
        FAILED.add(report.nodeid)


def pytest_benchmark_update_machine_info(config, machine_info):
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = ", ".join(sorted({f"{pool['internal_api']} {pool.get('architecture')}" for pool in pools}))
    machine_info.update(instruction_set=sp.instruction_set(), blas=blas or "an unknown BLAS", numpy=np.__version__)
    # The rest includes the clock rate of the moment, so --benchmark-compare would always warn of another machine.
    machine_info["cpu"] = {key: machine_info["cpu"].get(key) for key in ("brand_raw", "count")}


def pytest_benchmark_update_json(config, benchmarks, output_json):
    output_json.update(small=config.option.small, skipped=sorted(SKIPPED), failed=sorted(FAILED))
