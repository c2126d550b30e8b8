PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip
INSTALL := $(INSTALLER) install --quiet --constraint constraints.txt --editable

# One more than the cores, since tests also wait for servers, browsers and timeouts.
WORKERS ?= $(shell $(PYTHON) -c "import os; print(os.cpu_count() + 1)")

SEAWEED := $(CURDIR)/.venv/seaweed
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda || true)

export PATH := $(PATH):$(SEAWEED)/bin

.PHONY: demo ui test lint pytest messages cluster seaweed

demo: .venv/installed
	$(BIN)/evalmill demo

ui: .venv/installed
	cd evalmill-demo && ../$(BIN)/evalmill ui

test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 --keep-going lint pytest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry evalmill assets pipelines resources

# Tests start hundreds of processes, which must not each compile what they import.
pytest: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

messages: .venv/installed
	$(BIN)/pybabel --quiet extract --mapping-file babel.cfg --no-default-keywords --keywords "msg plural:1,2 joined" \
		--no-location --sort-output --output-file .venv/messages.pot evalmill assets pipelines resources
	$(BIN)/pybabel --quiet update --input-file .venv/messages.pot --output-file evalmill/core/locale/zh.po \
		--locale zh --width 100 --no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date

cluster: .venv/installed-dev seaweed
	$(BIN)/python -m benchmarks.cluster.proof

seaweed: $(if $(shell command -v weed || true),,$(SEAWEED)/bin/weed)

$(SEAWEED)/bin/weed:
	$(if $(CONDA),,$(error Put SeaweedFS's weed on the PATH, or install micromamba to fetch it))
	$(CONDA) create --yes --quiet --prefix "$(SEAWEED)" --channel conda-forge seaweedfs

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev,dev-frameworks,browser,cluster,mcp]"
	touch .venv/installed $@
