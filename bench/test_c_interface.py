"""The C interface"""

import ctypes
import subprocess
import sysconfig

import pytest

import suprema as sp

CALLS = 1000
SOURCE = """
#include <suprema.h>
static double out[4096], one = 1;
static int64_t places[4096];
static Py_ssize_t count;
#define REPEAT(name, call) int name(double *x, long n, long m, long k, long times) { \\
    const suprema_api *api = suprema_import(); int status = 0; while (times--) status |= call; return status; }
REPEAT(rademacher, api->rademacher(x, SUPREMA_FLOAT64, n, m, 8 * m, 8, NULL, 0, k, 0, out, places))
REPEAT(simulate, api->simulate(SUPREMA_UNIFORM, NULL, NULL, 0, SUPREMA_FIXED, &one, 1, NULL, 0, n, 0, 0, m,
                               out, out, out, places, NULL))
REPEAT(farthest_first, api->farthest_first(x, SUPREMA_FLOAT64, n, m, 8 * m, 8, 0, m, 0, places, out, &count, out))
"""
IN_PYTHON = {
    "rademacher": lambda x, k: sp.rademacher(x, n_draws=k, rng=0, workers=1),
    "simulate": lambda x, k: sp.simulate(sp.martingales.Uniform(), *x.shape, rng=0, workers=1),
    "farthest_first": lambda x, k: sp.farthest_first(x, workers=1),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    (folder / "loops.c").write_text(SOURCE)
    includes = [f"-I{path}" for path in (sp.get_include(), sysconfig.get_path("include"))]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *includes, "loops.c", "-o", "loops.so"], cwd=folder, check=True)
    return ctypes.PyDLL(folder / "loops.so")


@pytest.mark.parametrize(("n", "m", "n_draws", "times"), [(3, 3, 1, CALLS), (3000, 700, 256, 1)])
@pytest.mark.parametrize("name", IN_PYTHON)
def test_call(race, library, rng, name, n, m, n_draws, times):
    x = rng.random((n, m))
    arguments = [ctypes.c_long(each) for each in (x.ctypes.data, n, m, n_draws, times)]
    assert getattr(library, name)(*arguments) == 0
    rivals = {"from Python": lambda: [IN_PYTHON[name](x, n_draws) for _ in range(times)]}
    race(f"{name}, {n:,} x {m}, {times:,} call{'s' * (times > 1)}", lambda: getattr(library, name)(*arguments), rivals)
