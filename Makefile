# Needs only Python 3.11 or later, pip and make. Everything is installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test lint bench setup

demo: setup
	@mkdir -p build
	$(BIN)/leastwise fit examples/simulated_shops.csv --target sales --save build/model.json
	$(BIN)/leastwise predict build/model.json examples/simulated_shops.csv --interval 0.95 --keep shop --output build/predictions.csv
	@head -n 4 build/predictions.csv

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The unset variables would slow the peers' BLAS, and every import.
bench: $(UV)
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --group bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks $(SUITES)

setup: $(UV)
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --python $(PYTHON)

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools uv
