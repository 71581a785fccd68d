# Needs only Python 3.11 or later, pip and make. Everything is installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test conformity lint site bench setup frameworks mxnet

demo: setup
	@mkdir -p build
	$(BIN)/leastwise fit examples/simulated_shops.csv --target sales --save build/model.json --report build/report.html
	$(BIN)/leastwise predict build/model.json examples/simulated_shops.csv --interval 0.95 --keep shop --output build/predictions.csv
	@head -n 4 build/predictions.csv
	@echo "The report is build/report.html"

# A process for each core. BLAS's own threads would only spin while they wait for one.
test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(PYTEST)

# scikit-learn's own tests of its linear models, with our classes swapped in.
conformity: setup
	$(BIN)/python tests/conformity/run.py $(PYTEST)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, as build/site/index.html.
site: setup
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --group docs
	$(BIN)/mkdocs build

# The unset variables would slow the peers' BLAS, and every import.
bench: frameworks mxnet
	$(UV) venv --quiet --allow-existing .venv-adelie
	$(UV) pip install --quiet --python .venv-adelie/bin/python --editable . adelie skglm
	$(UV) venv --quiet --allow-existing .venv-marginaleffects
	$(UV) pip install --quiet --python .venv-marginaleffects/bin/python marginaleffects statsmodels pyarrow 'polars<2'
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --group bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks $(SUITES)

# torch comes from pip's own wheel folder where there is one: the locked build carries 3 GB of CUDA.
frameworks: setup
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --group frameworks
	$(UV) pip install --quiet --python $(BIN)/python $${PIP_FIND_LINKS:+--find-links "$$PIP_FIND_LINKS"} torch==2.13.0

# MXNet works only with NumPy 1.23 on Python 3.11, so it gets an environment of its own.
mxnet: $(UV)
	$(UV) venv --quiet --allow-existing --python 3.11 .venv-mxnet
	$(UV) pip install --quiet --python .venv-mxnet/bin/python --editable . --group test mxnet==1.9.1 numpy==1.23.5 "pyarrow<26"

setup: $(UV)
	$(UV) sync --quiet --frozen --inexact --compile-bytecode --python $(PYTHON)

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools uv
