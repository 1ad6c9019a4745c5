PYTHON ?= python3
BIN := .venv/bin
RUN ?= demo-run

.PHONY: setup demo models test test-fast test-torch test-wheel check minio constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps supervision
	touch $@

demo: setup
	$(BIN)/imglean demo -o $(RUN)

# About 1.6 GB, once. They go into Hugging Face's cache.
models: setup
	$(BIN)/python -m tests.support.neural

# It first gets the networks and two S3 servers if it can. The tests that need them are skipped otherwise.
test: setup
	-$(MAKE) --no-print-directory --keep-going models .tools/minio/bin/minio .tools/seaweedfs/bin/weed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --ignore tests/torch_extra

test-fast: setup
	$(BIN)/python -m pytest --quiet -m 'not slow' --ignore tests/torch_extra

# The extra has an environment of its own, so that the other tests prove that they need no torch.
.tools/torch/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .tools/torch
	.tools/torch/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[torch]' pytest pytest-timeout hypothesis
	touch $@

test-torch: .tools/torch/installed models
	.tools/torch/bin/python -m pytest tests/torch_extra tests/processing/test_instances.py tests/processing/test_shapes.py -k 'parity or torch or precise'

.tools/wheel/installed: pyproject.toml $(shell git ls-files imglean crawler processing cluster)
	$(PYTHON) -m venv .tools/wheel
	rm -f .tools/wheel/*.whl
	.tools/wheel/bin/python -m pip wheel --quiet --no-deps --wheel-dir .tools/wheel .
	.tools/wheel/bin/python -m pip uninstall --quiet --yes imglean
	.tools/wheel/bin/python -m pip install --quiet --constraint constraints.txt .tools/wheel/*.whl
	touch $@

test-wheel: .tools/wheel/installed
	tests/installed.sh .tools/wheel

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An S3 server on localhost for local work. The tests find this copy too.
minio: .tools/minio/bin/minio
	deploy/local-minio.sh $<

.tools/minio/bin/minio:
	if command -v minio; then mkdir -p $(@D) && ln -s "$$(command -v minio)" $@; \
	else micromamba create --yes --quiet --prefix $(CURDIR)/.tools/minio --channel conda-forge minio-server; fi

.tools/seaweedfs/bin/weed:
	if command -v weed; then mkdir -p $(@D) && ln -s "$$(command -v weed)" $@; \
	else micromamba create --yes --quiet --prefix $(CURDIR)/.tools/seaweedfs --channel conda-forge seaweedfs; fi

constraints:
	$(PYTHON) -m venv --clear .tools/fresh
	.tools/fresh/bin/python -m pip install --quiet '.[dev,torch]' 'torch==2.13.0'
	.tools/fresh/bin/python -m pip install --quiet --no-deps supervision
	.tools/fresh/bin/python -m pip list --format freeze --exclude imglean --exclude pip --exclude setuptools \
		| sed 's/+cpu$$//' > constraints.txt
