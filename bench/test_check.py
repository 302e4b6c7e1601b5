"""The verdicts of check.py, on made-up times. Nothing is timed."""

import itertools
import json

import check
import pytest
from racing import Job
from runs import OURS, READ


@pytest.fixture
def saved(tmp_path):
    """Write a run of one job as the plugin would. `times` has the seconds of each contender that ran."""
    numbers = itertools.count()

    def save(times, *, label="sort", wrong=None, build="avx2", blas="Haswell", small=False, failed=(), **declared):
        info = Job(label, usual=["slow", "fast"], **declared).info | {"megabytes": 10}
        cases = [
            {"group": label, "stats": {"min": time}, "extra_info": info | {"contender": name, "checked": name != wrong}}
            for name, time in times.items()
        ]
        machine = {"instruction_set": build, "blas": blas}
        run = {"machine_info": machine, "commit_info": {"id": "abc"}, "benchmarks": cases}
        path = tmp_path / f"{next(numbers)}.json"
        path.write_text(json.dumps(run | {"small": small, "skipped": [], "failed": failed}))
        return str(path)

    return save


TEN_TIMES = {OURS: 1, "slow": 50, "fast": 10}


@pytest.mark.parametrize(
    ("times", "options", "status", "printed"),
    [
        (TEN_TIMES, {"target": 10, "seconds": 1.1, "megabytes": 11}, 0, "Problems: 0"),
        (TEN_TIMES, {"target": 11}, 1, "MISSED  sort: 10x, for a target of 11x"),
        (TEN_TIMES, {"target": 11, "tolerated": 9}, 0, "known   sort: 10x, for a target of 11x"),
        (TEN_TIMES, {"target": 20, "tolerated": 11}, 1, "MISSED"),
        (TEN_TIMES | {"ours": 2}, {"tuned": ["ours"], "tuned_target": 3, "tolerated": 1}, 1, "3x same method"),
        (TEN_TIMES | {READ: 0.7}, {"target": 20}, 0, "Problems: 0"),
        (TEN_TIMES | {READ: 0.6}, {"target": 20}, 1, "1.7 reads"),
        (TEN_TIMES, {"seconds": 0.9}, 1, "under 900 ms"),
        (TEN_TIMES, {"megabytes": 9}, 1, "under 9 MB"),
        ({OURS: 1, "slow": 50}, {"target": 10}, 1, "a rival did not run"),
        (TEN_TIMES, {"wrong": "slow"}, 1, "No job"),
        (TEN_TIMES, {"failed": ["another race"]}, 1, "FAILED  another race"),
        (TEN_TIMES, {"small": True}, 1, "--small"),
    ],
)
def test_one_run(saved, capsys, times, options, status, printed):
    assert check.main([saved(times, **options)]) == status
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("times", "options", "flags", "status", "printed"),
    [
        (TEN_TIMES | {OURS: 1.3}, {}, [], 0, "Problems: 0"),
        (TEN_TIMES | {OURS: 1.4}, {}, [], 1, "FALLEN  sort: from 10x to 7.1x against fast"),
        (TEN_TIMES | {OURS: 1.3}, {}, ["--share=0.1"], 1, "FALLEN"),
        ({OURS: 2, "slow": 100, "fast": 20}, {}, [], 0, "Problems: 0"),
        ({OURS: 2, "slow": 100, "fast": 20}, {}, ["--times"], 1, "SLOWER  sort: from 1,000 to 2,000 ms, +100%"),
        ({OURS: 1.2}, {"target": 10}, ["--times"], 0, "Problems: 0"),
        (TEN_TIMES, {"build": "avx512"}, [], 1, "the other of avx2"),
        (TEN_TIMES, {"blas": "Prescott"}, [], 1, "the other Haswell"),
        (TEN_TIMES, {"label": "search"}, [], 1, "no job in common"),
    ],
)
def test_since_an_earlier_run(saved, capsys, times, options, flags, status, printed):
    assert check.main([saved(times, **options), "--since", saved(TEN_TIMES), *flags]) == status
    assert printed in capsys.readouterr().out
