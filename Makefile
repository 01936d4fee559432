BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: setup demo test lint site lock bench stress tools

setup: .venv/ready

demo: setup
	$(BIN)/recurgent demo

test: setup
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: setup
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . dist/site

bench: setup
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/frames.py
	$(BIN)/python benchmarks/samples.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/concurrency.py

stress: setup
	$(BIN)/pytest -q --tb=short stress

tools:
	$(BIN)/python -m recurgent.tools.generate

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --generate-hashes --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock

.venv/ready: pyproject.toml requirements.lock
	python3 -m venv .venv
	$(PIP) --require-hashes --requirement requirements.lock
	$(PIP) --no-deps --editable .
	touch $@
