PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
# One more than the cores, since many tests wait for servers.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 1)')
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint format bench

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py .demo/halfstep
	$(BIN)/mutascope serve .demo/halfstep --port $(PORT)

test: lint $(VENV)/.extras
	$(BIN)/python -m compileall -q worker backend
	$(BIN)/python -m pytest -n $(WORKERS) --maxprocesses 8 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: $(VENV)/.demo
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). PyTorch takes a few minutes."
	$(PIP) -c constraints.txt -e '.[server,torch]' pytest
	touch $@

$(VENV)/.dev: $(VENV)/.demo
	$(PIP) -c constraints.txt -e '.[dev]'
	touch $@

# What tested projects may have. These lie apart, so that they cannot affect our own pytest.
$(VENV)/.extras: $(wildcard tests/extras/*.txt) | $(BIN)/python
	rm -rf $(VENV)/extras
	for list in $^; do \
	  $(PIP) --no-deps --target $(VENV)/extras/$$(basename $$list .txt) -r $$list || exit 1; \
	done
	touch $@
