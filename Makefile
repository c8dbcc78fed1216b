PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= $(filter-out common numpy_loop,$(basename $(notdir $(wildcard benchmarks/*.py))))
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-all test-install lint bench rtl setup tools

demo: setup
	$(BIN)/fthw demo

test: setup
	$(BIN)/pytest -n auto -m "not slow"

test-all: setup
	@scripts/install-tool icebox_vlog fpga-icestorm "IceStorm"
	$(BIN)/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: setup
	@test -d /usr/share/datasets/fashion-mnist || scripts/install-tool - dataset-fashion-mnist "Fashion-MNIST"
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev,bench]"
	@set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

test-install: tools
	PYTHON=$(PYTHON) scripts/check-install

rtl: .venv/installed
	$(BIN)/python scripts/regenerate_rtl.py

setup: tools .venv/installed

tools:
	@scripts/install-tool iverilog iverilog "Icarus Verilog"
	@scripts/install-tool verilator verilator "Verilator"
	@scripts/install-tool g++ g++ "A C++ compiler, which Verilator needs,"

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || scripts/install-tool - python3-venv "Python's venv module"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@
