# Every target sets up what it needs. Override PYTHON, VENV or ACCELERATOR on the command line.
VENV ?= .venv
PYTHON ?= $(shell sh scripts/find-python)
ACCELERATOR ?= $(shell sh scripts/find-accelerator)
comma := ,
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: install demo test test-all lint bench
install: $(VENV)/.installed

demo: install
	$(BIN)/python -m jaxssl.main --config digits_etgan --workdir runs/demo

test: install
	$(BIN)/python -m pytest -n 2

test-all: $(VENV)/.bench
	$(BIN)/python -m pytest -n 2 -m ''

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python -m bench.compare
	$(BIN)/python -m bench.sharding --config mnist_etgan

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || "$(or $(PYTHON),$(error jaxssl needs Python 3.11 or later))" -m venv $(VENV)
	$(INSTALL) ".[dev$(addprefix $(comma),$(ACCELERATOR))]"
	touch $@

$(VENV)/.bench: $(VENV)/.installed
	$(INSTALL) ".[bench]"
	touch $@
