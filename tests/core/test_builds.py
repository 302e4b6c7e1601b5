import os
import subprocess
import sys

LOADED = """
import sys, suprema
assert "numpy" not in sys.modules
suprema.rademacher([[1, 0]]), suprema.farthest_first([[1, 0]])
print(*sorted(name.removeprefix("suprema._kernels.") for name in sys.modules if name.startswith("suprema._kernels.")))
"""


def test_a_forced_build_loads_its_own_kernels(build):
    environment = os.environ | {"SUPREMA_ISA": build}
    done = subprocess.run([sys.executable, "-c", LOADED], env=environment, capture_output=True, text=True, check=True)
    loaded = done.stdout.split()
    assert f"{build}.nets" in loaded
    # Only nets has a use for what avx512 adds to skylake.
    assert f"{build}.sums" in loaded or (build == "avx512" and "skylake.sums" in loaded)
