# Each target first installs what it needs into .venv, at the versions pinned in requirements/.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := $(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make pins"

.PHONY: demo test test-interop test-go test-frameworks test-outbox lint bench pins

demo: .venv/runtime.installed
	$(BIN)/a2a-bridge demo $(ARGS)

# Most tests wait more than they work, so three at a time suit even two cores.
test: .venv/dev.installed
	$(BIN)/python -m pytest -n 3 --dist loadgroup $(ARGS)

test-interop: .venv/dev.installed
	INTEROP=all $(BIN)/python -m pytest tests/interop $(ARGS)

test-go test-frameworks: .venv/dev.installed
	$(BIN)/python -m pytest tests/$(@:test-%=%) $(ARGS)

test-outbox: .venv/dev.installed
	OUTBOX_TEST=full $(BIN)/python -m pytest -s tests/process/test_outbox_crashes.py $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict a2a_bridge
	$(BIN)/lint-imports

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)

# Each file is held to the one before it, so that the tests run on the versions in the image.
pins: .venv/dev.installed
	$(PIN) pyproject.toml --all-extras -o requirements/runtime.txt
	$(PIN) pyproject.toml --all-extras --group dev -c requirements/runtime.txt -o requirements/dev.txt
	$(PIN) --group bench -c requirements/dev.txt -o requirements/bench.txt

.venv/runtime.installed: requirements/runtime.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) -r requirements/runtime.txt
	$(INSTALL) --no-deps --editable .
	@touch $@

.venv/dev.installed: requirements/dev.txt .venv/runtime.installed
	$(INSTALL) -r $<
	@touch $@

.venv/bench.installed: requirements/bench.txt .venv/dev.installed
	$(INSTALL) -r $<
	@touch $@
