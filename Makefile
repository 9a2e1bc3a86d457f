PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --constraint requirements-dev.txt
BIOME = @biomejs/biome@2.6.11
NATIVE = $(wildcard native/*.cpp native/*/*.hpp)

.PHONY: demo test lint installs fuzz bench peers

demo: $(VENV)/.core
	$(BIN)/perfloom report examples/imbalance/traces/before -o report.html

test: $(VENV)/.dev
	$(BIN)/python -m pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	npx --yes $(BIOME) ci --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make installs PYTHONS="python3.11 python3.13" CHECKS=wheel
installs: $(VENV)/.dev
	PERFLOOM_PYTHONS="$(PYTHONS)" $(BIN)/python -m pytest -m installs -k "$(CHECKS)" tests/packaging

fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.fuzz $(TARGETS)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(SUITES)

# Hatchet needs pandas 3 and Thicket pandas 2, so Thicket has an environment of its own.
peers:
	$(PYTHON) -m venv .venv-thicket
	.venv-thicket/bin/python -m pip install --quiet llnl-thicket 'pandas<3'

$(VENV)/.core: pyproject.toml CMakeLists.txt $(NATIVE)
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core requirements-dev.txt
	$(PIP) --requirement requirements-dev.txt
	touch $@
