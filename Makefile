PYTHON ?= python3
BIN := .venv/bin
CYTHON := $(wildcard pyx/*.p* pyx/*/*.p* src/suprema/*.pxd src/suprema/_kernels/*.pxd)
SOURCES := setup.py pyproject.toml $(CYTHON) $(wildcard pyx/common/*.h src/suprema/include/*)
# A fair race: one BLAS thread, on the fastest BLAS kernel that the processor has.
RACE := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
# Every contender as on a processor without AVX-512.
AVX2 := SUPREMA_ISA=avx2 OPENBLAS_CORETYPE=Haswell NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= \
    NPY_DISABLE_CPU_FEATURES='X86_V4 AVX512_ICL AVX512_SPR'

KERNEL_TESTS := tests/complexity tests/inequalities tests/test_capi.py tests/reference/test_twins.py \
    $(patsubst %,tests/engine/test_%.py,moments gaffke) $(patsubst %,tests/inference/test_%.py,resampling weighted) \
    $(patsubst %,tests/martingales/test_%.py,simulate processes laws) \
    $(patsubst %,tests/certify/test_%.py,sequences nested_sequences quantile_monitor simultaneous bootstrap winner_draws leaderboard)

.PHONY: demo test test-checked test-baseline test-packaging bench bench-all docs lint clean

demo: .venv/built
	$(RACE) $(BIN)/python examples/digits.py

test: .venv/built .venv/has-test
	$(BIN)/pytest -q

# The kernels with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer. Needs GCC on Linux.
test-checked: .venv/built .venv/has-test
	SUPREMA_CHECKED=1 $(BIN)/python setup.py -q build --build-lib build/checked --build-temp build/checked-temp
	PYTHONPATH=build/checked PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(BIN)/pytest -q --capture=sys $(KERNEL_TESTS) tests/test_any_input.py tests/engine/test_input.py \
	    tests/martingales/test_crossing.py tests/certify/test_stateful.py

# The kernels on an emulated processor without AVX, where polars cannot load. Needs qemu-user and micromamba.
EMULATED := PYTHONPATH=src qemu-x86_64 -cpu Nehalem .venv/plain-blas/bin/python
test-baseline: .venv/built .venv/plain-blas
	$(EMULATED) -c 'import suprema; assert suprema.instruction_set() == "baseline"'
	$(EMULATED) -m pytest -q $(KERNEL_TESTS) -k 'not polars and not any_container and not cover and not plot and not density_alone'

# NumPy and SciPy on the reference BLAS, since OpenBLAS may be pinned to kernels that need AVX.
.venv/plain-blas: | .venv/ready
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge python=3.12 'libblas=*=*netlib' \
	    numpy scipy pandas pytest hypothesis mpmath

test-packaging: .venv/built .venv/has-test
	$(BIN)/pytest -q tests/packaging/test_installs.py

# ONLY='part of a printed label' prints a selection, and QUICK=1 runs each contender once. Neither writes the pages.
PARTIAL = $(ONLY)$(QUICK)
RECORDS = build/bench$(if $(PARTIAL),-partial)
RACES = $(BIN)/pytest -q bench --only='$(ONLY)' $(if $(QUICK),--quick)
# The report names the races that failed, and fails itself, so pytest's status 1 for those does not stop the rest.
GO_ON := || test $$? = 1
IS_BEYOND_AVX2 := $(BIN)/python -c 'import suprema; raise SystemExit(suprema.instruction_set() != "avx512")'

bench bench-all: .venv/built .venv/has-bench
	rm -rf $(RECORDS)
	$(RACE) $(RACES) -m 'not sweep and not study' --record=$(RECORDS)/best.json $(GO_ON)
	if $(IS_BEYOND_AVX2); then \
	    $(RACE) $(AVX2) $(RACES) -m 'not sweep and not study' --record=$(RECORDS)/avx2.json $(GO_ON); fi
	$(if $(filter bench-all,$@),$(RACE) $(RACES) -m sweep --record=$(RECORDS)/sweep.json $(GO_ON))
	$(BIN)/python bench/report.py $(RECORDS) $(if $(PARTIAL),,--write)

# The manual as a site, from scratch so that no warning is skipped. Its examples run first.
docs: .venv/built .venv/has-test .venv/has-docs
	$(BIN)/pytest -q docs src
	rm -rf build/docs docs/reference
	$(BIN)/sphinx-build -q --fail-on-warning docs build/docs
	@echo Open build/docs/index.html

lint: .venv/built .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(CYTHON) $(wildcard examples/*/*.pyx)
	$(BIN)/python tools/check_cimports.py pyx
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports --no-cache

clean:
	rm -rf .venv build docs/reference src/*.egg-info
	find src -name '*.so' -delete

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade pip 'setuptools>=77' 'Cython>=3.1'
	touch $@

.venv/built: .venv/ready $(SOURCES)
	$(BIN)/pip install -q --no-build-isolation -e '.[sklearn]'
	touch $@

.venv/has-docs .venv/has-lint: .venv/has-%: pyproject.toml | .venv/ready
	$(BIN)/pip install -q --group $*
	touch $@

.venv/has-%: pyproject.toml | .venv/built
	$(BIN)/pip install -q --no-build-isolation -e '.[$*]'
	touch $@
