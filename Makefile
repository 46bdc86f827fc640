# Every target sets up what it needs in .venv. That takes Python 3.11 or later and a C++20 compiler.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

NATIVE := $(shell find cpp cuda tests bench -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
BUILD_INPUTS := pyproject.toml $(shell find CMakeLists.txt cpp cuda python -type f ! -name '*.pyc')
# For example: make test CMAKE_ARGS=-DMSTKNN_CUDA=OFF
export CMAKE_ARGS

.PHONY: demo test lint format docs bench sanitize fuzz
.PHONY: clang-check floors-check gpu-check install-check limits-check

demo: .venv/built
	$(BIN)/mstknn demo -o demo --force

test: .venv/built .venv/extra-dev
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

lint: .venv/built .venv/extra-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/extra-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

# A broken link is an error. The site is build/docs/index.html.
docs: .venv/built .venv/extra-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs auto docs build/docs

# The oldest Clang that the README promises. This compiles, but writes no code.
CLANG ?= clang++-14
clang-check: .venv/tools
	find cpp -name '*.cpp' | xargs -P 0 -n 24 $(CLANG) -std=c++20 -fsyntax-only -Wall -Wextra -Werror \
	    -Icpp $$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g')

# For example: make bench ARGS="pipeline --only R"
bench: .venv/built .venv/extra-bench
	$(BIN)/python bench/run.py $(ARGS)

# Installs and downloads nothing: it is meant for machines that are offline.
gpu-check:
	$(PYTHON) checks/gpu.py

sanitize: .venv/built .venv/extra-dev
	$(BIN)/python checks/sanitize.py $(ARGS)

fuzz floors-check install-check limits-check: .venv/built .venv/extra-checks
	$(BIN)/python checks/$(@:-check=).py $(ARGS)

INSTALL := $(BIN)/python -m pip install --quiet --no-compile --no-build-isolation -C build-dir=build/dev -e

.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=23.1' 'setuptools>=70.1' scikit-build-core pybind11 cmake ninja
	touch $@

.venv/built: .venv/tools $(BUILD_INPUTS)
	$(INSTALL) .
	touch $@

.venv/extra-%: .venv/tools pyproject.toml | .venv/built
	$(INSTALL) '.[$*]'
	touch $@
