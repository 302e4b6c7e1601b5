"""The C interface"""

import ctypes
import subprocess
import sysconfig

import pytest
from inputs import TABLES

import suprema as sp

DTYPES = ["float64", "float32", "bool"]  # in the order of the header
SHAPES = ["tiny, 48 x 7", "tall, 500,000 x 12", "wide, 24 x 200,000", "Fortran order", "float32", "bool"]
SOURCE = """
#include <suprema.h>
static double out[1 << 18], one = 1;
static int64_t places[1 << 18];
static Py_ssize_t count;
#define REPEAT(name, call) \\
    int name(void *x, long dtype, long n, long m, long down, long across, long k, long times) { \\
    const suprema_api *api = suprema_import(); int status = 0; while (times--) status |= call; return status; }
REPEAT(rademacher, api->rademacher(x, dtype, n, m, down, across, NULL, 0, k, 0, out, places))
REPEAT(simulate, api->simulate(SUPREMA_UNIFORM, NULL, NULL, 0, SUPREMA_FIXED, &one, 1, NULL, 0, n, 0, 0, m,
                               out, out, out, places, NULL))
REPEAT(farthest_first, api->farthest_first(x, dtype, n, m, down, across, 0, k, 0, places, out, &count, NULL))
"""
IN_PYTHON = {
    "rademacher": lambda x, k: sp.rademacher(x, n_draws=k, rng=0, workers=1),
    "simulate": lambda x, k: sp.simulate(sp.martingales.Uniform(), *x.shape, rng=0, workers=1),
    "farthest_first": lambda x, k: sp.farthest_first(x, max_centers=k, workers=1),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    (folder / "loops.c").write_text(SOURCE)
    includes = [f"-I{path}" for path in (sp.get_include(), sysconfig.get_path("include"))]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *includes, "loops.c", "-o", "loops.so"], cwd=folder, check=True)
    return ctypes.PyDLL(folder / "loops.so")


@pytest.mark.parametrize(
    ("name", "shape"),
    [(name, shape) for name in IN_PYTHON for shape in ["3 x 3", *SHAPES[: 3 if name == "simulate" else None]]],
)
def test_call(race, library, rng, name, shape):
    """`k` counts draws or centres. A simulation has a step for each row, and a path for each column."""
    x, k, times = (TABLES[shape](rng, None), 256, 1) if shape in TABLES else (rng.random((3, 3)), 3, 1000)
    numbers = x.ctypes.data, DTYPES.index(x.dtype.name), *x.shape, *x.strides, k, times
    arguments = [ctypes.c_long(each) for each in numbers]
    assert getattr(library, name)(*arguments) == 0
    rivals = {"from Python": lambda: [IN_PYTHON[name](x, k) for _ in range(times)]}
    race(f"{name}, {shape}" + ", 1,000 calls" * (times > 1), lambda: getattr(library, name)(*arguments), rivals)
