PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install -q --disable-pip-version-check -c requirements.txt

# Without bytecode, every worker and every command that a test starts compiles its source again.
unexport PYTHONDONTWRITEBYTECODE

NODE_PACKAGES := containerd runc containernetworking-plugins busybox-static iproute2 iptables openssl

.PHONY: demo quick test e2e node-packages lint golden bench plugin pins

demo: .venv/installed
	$(BIN)/restow transform examples/shop -o build/demo.yaml -f examples/migration.yaml
	$(BIN)/restow rehearse examples/shop -f examples/migration.yaml

quick: .venv/installed
	$(BIN)/pytest -q -rfE -n 2 --dist loadgroup --quick $(ARGS)

# A worker waits half of the time, so it takes five to keep two cores busy. tests/conftest.py makes the groups.
test: .venv/installed node-packages
	$(BIN)/pytest -q -rfEs -n 5 --dist loadgroup --no-loadscope-reorder -m 'not slow' $(ARGS)

e2e: NODE_PACKAGES += buildah mmdebstrap postgresql qemu-user
e2e: .venv/installed node-packages
	$(BIN)/pytest -q -rfEs -m 'slow or e2e' $(ARGS)

# Only root can run the test node. Without these packages, its tests skip and say why.
node-packages:
	-@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! dpkg -s $(NODE_PACKAGES) >/dev/null 2>&1; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends --no-remove $(NODE_PACKAGES); fi

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

golden: .venv/installed
	RESTOW_REWRITE_GOLDEN=1 $(BIN)/pytest -q tests/golden/test_golden.py

bench: .venv/installed
	$(BIN)/python -m compileall -q engine actions
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

plugin: .venv/installed
	$(BIN)/python scripts/plugin.py

pins: .venv/installed
	{ head -n 1 requirements.txt; $(BIN)/uv pip compile -q pyproject.toml --all-extras --universal \
		--python-version 3.11 --no-header --no-annotate; } > requirements.new
	mv requirements.new requirements.txt

# uv is much quicker than pip, but does not read pip's settings, which may name the only index in reach.
.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) uv
	$(BIN)/uv pip install -q --python $(BIN)/python -c requirements.txt -e '.[dev]' || $(PIP_INSTALL) -e '.[dev]'
	$(BIN)/python -m compileall -q engine actions
	touch $@
