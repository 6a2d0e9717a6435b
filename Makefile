PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint schema docs gallery

demo: .venv/has-train
	$(BIN)/weathersyn demo --out out/demo

test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: .venv/has-train
	$(BIN)/python -m weathersyn.recipe.jsonschema > recipes/recipe.schema.json

docs: .venv/has-train
	$(BIN)/python -m docs.tables

gallery: .venv/has-train
	$(BIN)/python -m docs.gallery

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-train: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[train]"
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/has-train
