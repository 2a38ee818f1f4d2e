PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c envs/constraints.txt

.PHONY: demo test test-fast test-slow lint identity results

demo: .venv/.installed
	@$(BIN)/macso run demo

test: lint
	$(BIN)/pytest -n 2

test-fast: .venv/.dev
	$(BIN)/pytest -n 2 --no-workflows -m 'not slow and not heavy'

test-slow: .venv/.dev
	$(BIN)/pytest -n 2 -m slow

identity: .venv/.dev
	$(BIN)/python tests/refresh_identity.py $(CHANGED)

results: .venv/.installed
	$(BIN)/python evidence/cut.py $(wildcard results/evidence-*)
	$(BIN)/python evidence/page.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint --config study=demo

.venv/.installed: pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "macso needs Python 3.11 or later, which $(PYTHON) is not. Name one: make demo PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
	@echo "Installing macso and PyTorch. This takes a few minutes, once."
	$(INSTALL) -e .
	touch $@

.venv/.dev: .venv/.installed
	$(INSTALL) -e '.[dev]'
	touch $@
