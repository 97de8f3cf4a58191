PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, each of the many Vera processes that the tests start would compile it all again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-live stress bench

run: .venv/.run
	@$(BIN)/vera $(ARGS)

test: .venv/.dev
	PATH="$$PATH:$(abspath $(BIN))" $(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: .venv/.dev
	$(BIN)/pytest -m live tests/live $(ARGS)

stress: .venv/.dev
	$(BIN)/pytest -m stress $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ .venv/.run
