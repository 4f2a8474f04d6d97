PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark fuzz

demo: .venv/installed
	$(BIN)/dimwise infer examples/transformer.mlir
	@mkdir -p build
	$(BIN)/dimwise refine examples/transformer.mlir --set b=8 -o build/transformer_b8.mlir
	$(BIN)/dimwise check build/transformer_b8.mlir

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

fuzz: .venv/installed-dev
	$(BIN)/python -m fuzz --programs 10000 --jobs 2

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
