PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist worksteal
PLUGINS := $(wildcard plugins/*/pyproject.toml)

# Random and extreme inputs for the kernels that index by the data, in few signatures to compile.
KERNEL_TESTS := tests/backend/test_binning.py tests/backend/test_kernels.py \
	tests/backend/test_ceilings.py tests/backend/test_long_tails.py \
	tests/methods/test_oracles.py tests/methods/test_same_bits.py tests/model/test_predict.py \
	tests/model/test_shap.py tests/model/test_sweep.py tests/test_properties.py \
	plugins/oblivious/tests/test_oblivious.py

.PHONY: demo test lint breakages docs wheel benchmark
.PHONY: test-all test-bounds test-ecosystem test-install test-oldest test-platforms test-versions

demo: $(VENV)/demo.stamp
	$(BIN)/python docs/examples/demo.py

# The everyday tests, of every feature.
test: $(VENV)/plugins.stamp
	$(PYTEST) -m "not slow"

# Those, and then the slow ones: builds, empty caches, clusters and emulation.
test-all: test
	$(PYTEST) -m slow

lint: $(VENV)/plugins.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --config .ci/imports.toml

# The public names and signatures that have broken since a release: `make breakages SINCE=commit`.
breakages: $(VENV)/plugins.stamp
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/breakages $(SINCE)

# The manual, in site/.
docs: $(VENV)/plugins.stamp
	$(BIN)/mkdocs build --strict

# A wheel for release, in dist/, with kernels for every level of this machine's architecture.
wheel: | $(BIN)/python
	rm -rf build/lib
	$(BIN)/python -m pip wheel --no-deps --wheel-dir dist --config-settings levels=all .

# The peers get an environment of their own, and some need PYTHON=python3.12 or later.
benchmark:
	$(PYTHON) -m venv $(VENV)-benchmark
	$(VENV)-benchmark/bin/python -m pip install --quiet --editable . -r benchmarks/requirements.txt
	$(VENV)-benchmark/bin/python benchmarks/fit.py --output build/benchmark $(OPTIONS)

# Kernels compiled with a check on every index.
test-bounds: $(VENV)/plugins.stamp
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -q $(KERNEL_TESTS)

# Tests against large optional packages.
test-ecosystem: $(VENV)/ecosystem.stamp
	$(BIN)/python -m pytest -q tests/ecosystem

# The last commit, installed as a user would install it.
test-install:
	PYTHON=$(PYTHON) bash .ci/install

# The tests on the lowest versions that pyproject.toml allows.
test-oldest:
	PYTHON=$(PYTHON) bash .ci/oldest

# A short suite on ARM under QEMU and on Windows under Wine.
test-platforms:
	PYTHON=$(PYTHON) bash .ci/platforms

# A wheel that the oldest Python and Numba built, under the newest, and the reverse.
test-versions:
	PYTHON=$(PYTHON) bash .ci/versions

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/plugins.stamp: pyproject.toml $(PLUGINS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]" $(addprefix --editable ,$(dir $(PLUGINS)))
	touch $@

$(VENV)/demo.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[demo]"
	touch $@

$(VENV)/ecosystem.stamp: $(VENV)/plugins.stamp
	$(BIN)/python -m pip install --quiet --editable ".[ecosystem]"
	touch $@
