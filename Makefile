PYTHON ?= python3
# PyPI's Linux build of torch brings several GB of CUDA. See docs/development.md for a CPU build.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint reference benchmark

demo: .venv/.train
	$(BIN)/mathmill init demo
	MATHMILL_HOME=$(CURDIR)/demo/home $(BIN)/mathmill run demo/quickstart.yaml
	@echo "Compare EvalRun/before with EvalRun/after. Much of the gain is from learning to answer briefly: see cutOffRate."

test: .venv/.dev .services/.installed
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict operator workloads
	$(BIN)/lint-imports

reference: .venv/.dev
	$(BIN)/python -m mathmill.api.reference > docs/reference.md

benchmark: .venv/.dev
	$(BIN)/python benchmarks/grading.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/grpo.py

.venv/.train: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mathmill needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train]'
	touch $@

.venv/.dev: .venv/.train
	$(BIN)/pip install --quiet --constraint constraints.txt --group dev
	touch $@

.services/.installed: tests/support/services.py | .venv/.dev
	$(BIN)/python tests/support/services.py
	touch $@
