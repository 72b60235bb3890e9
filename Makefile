PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.lock
# Many tests wait for an engine or a server, so there is a worker more than there are cores.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count() + 1, 6))')
# Workers take tests one at a time, or the first would get all the long ones.
PYTEST = $(BIN)/python -m pytest --quiet --numprocesses $(WORKERS) --maxschedchunk 1

# Container images often set this, and then every process that a test starts compiles Sable again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve test test-all lint bench soak lock

demo: .venv/.product
	$(BIN)/sable demo $(ARGS)

serve: .venv/.product
	$(BIN)/sable serve $(ARGS)

# Starts no server, browser or model.
test: .venv/.test
	$(PYTEST) -m "not services" $(ARGS)

# Adds the tests that do. Each skips if Chromium, Redis, PostgreSQL or a model is missing.
test-all: .venv/.test
	$(PYTEST) $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings

bench: .venv/.test
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Kills the processes of a busy deployment, then checks its scores and books. Needs Linux.
soak: .venv/.test
	$(BIN)/python -m tests.soak $(ARGS)

lock: .venv/.product
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sable needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.product: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Sable into .venv, which takes a minute or two"
	$(PIP) --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.product
	$(PIP) --editable '.[$*]'
	@touch $@

# The three above in one go, which is quicker.
.venv/.all: pyproject.toml requirements.lock | $(BIN)/python
	$(PIP) --editable '.[test,lint]'
	@touch .venv/.product .venv/.test .venv/.lint $@
