PYTHON ?= python3
BIN := .venv/bin
RUN ?= demo-run

.PHONY: setup demo test test-neural test-wheel check minio constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/imglean demo -o $(RUN)

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

# The extra has an environment of its own, since its presence changes the default models.
.tools/neural/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .tools/neural
	.tools/neural/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[neural]' pytest pytest-timeout hypothesis
	.tools/neural/bin/python -c 'from imglean.stages.models import fetch_networks; fetch_networks()'
	touch $@

test-neural: .tools/neural/installed
	.tools/neural/bin/python -m pytest tests/imglean/test_neural.py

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

constraints:
	$(PYTHON) -m venv --clear .tools/fresh
	.tools/fresh/bin/python -m pip install --quiet '.[dev,neural]' 'torch==2.13.0'
	.tools/fresh/bin/python -m pip list --format freeze --exclude imglean --exclude pip --exclude setuptools \
		| sed 's/+cpu$$//' > constraints.txt
