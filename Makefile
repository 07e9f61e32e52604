PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLUGINS := $(wildcard plugins/*/pyproject.toml)

.PHONY: demo test lint

demo: $(VENV)/demo.stamp
	$(BIN)/python docs/examples/demo.py

test: $(VENV)/plugins.stamp
	$(BIN)/python -m pytest -q -n 2

lint: $(VENV)/plugins.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/plugins.stamp: $(PLUGINS) $(VENV)/dev.stamp
	$(BIN)/python -m pip install --quiet $(addprefix --editable ,$(dir $(PLUGINS)))
	touch $@

# One stamp for each extra of pyproject.toml that has been installed.
$(VENV)/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
