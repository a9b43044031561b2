PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint golden bench plugin pins

demo: .venv/installed
	$(BIN)/restow transform examples/shop -o build/demo.yaml -f examples/migration.yaml
	$(BIN)/restow rehearse examples/shop -f examples/migration.yaml

# Each worker has control planes of its own, and spends much of its time waiting for them.
test: .venv/installed
	$(BIN)/pytest -q -n 3 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

golden: .venv/installed
	$(BIN)/pytest -q tests/golden --rewrite-golden

bench: .venv/installed
	$(BIN)/python -m compileall -q engine actions
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

plugin: .venv/installed
	$(BIN)/python scripts/plugin.py

pins: .venv/installed
	{ head -n 1 requirements.txt; $(BIN)/uv pip compile -q pyproject.toml --all-extras --universal \
		--python-version 3.11 --no-header --no-annotate; } > requirements.new
	mv requirements.new requirements.txt

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check -c requirements.txt -e '.[rehearse,buckets,dev]'
	$(BIN)/python -m compileall -q engine actions
	touch $@
