PYTHON ?= python3
BIN := .venv/bin
SOURCES := setup.py pyproject.toml $(wildcard pyx/* src/suprema/*.pxd src/suprema/include/*)
# A fair race: one BLAS thread, on the fastest BLAS kernel that the processor has.
RACE := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: demo test bench lint clean

demo: .venv/built
	$(RACE) $(BIN)/python examples/digits.py

test: .venv/built .venv/has-test
	$(BIN)/pytest -q

bench: .venv/built .venv/has-bench
	$(RACE) $(BIN)/pytest -q bench --benchmark-quiet --benchmark-json=build/bench.json $(if $(ONLY),-k '$(ONLY)')
	$(BIN)/python bench/report.py build/bench.json $(if $(ONLY),,--write)

lint: .venv/built .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(wildcard pyx/*.p* src/suprema/*.pxd examples/*/*.pyx)
	$(BIN)/mypy --strict src

clean:
	rm -rf .venv build src/*.egg-info src/suprema/*.so src/suprema/_kernels/*.so

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade pip 'setuptools>=77' 'Cython>=3.1'
	touch $@

.venv/built: .venv/ready $(SOURCES)
	$(BIN)/pip install -q --no-build-isolation -e '.[sklearn]'
	touch $@

.venv/has-lint: pyproject.toml | .venv/ready
	$(BIN)/pip install -q --group lint
	touch $@

.venv/has-%: pyproject.toml | .venv/built
	$(BIN)/pip install -q --no-build-isolation -e '.[$*]'
	touch $@
