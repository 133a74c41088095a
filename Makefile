VENV ?= .venv
BIN := $(VENV)/bin
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && echo $$python && break; done)
# Tests often wait, so three workers keep two cores busy. Each takes whole groups, in the order of tests/conftest.py.
WORKERS ?= 3
IN_PARALLEL := -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

# Asked before the first install, which takes minutes.
JAVA := $(if $(wildcard $(VENV)/.installed),,check-java)

.PHONY: check-java demo test test-pages test-cluster test-long lint bench docs

demo: $(JAVA) $(VENV)/.installed
	@exec $(BIN)/reelrank demo $(if $(DATA),--data "$(DATA)") $(if $(PORT),--port "$(PORT)") $(if $(VISITORS),--visitors)

test: $(JAVA) $(VENV)/.installed-dev
	@$(BIN)/python -m compileall -q reelrank  # once, and not in each process that the tests start
	$(BIN)/pytest -m "not cluster and not pages" $(IN_PARALLEL) $(ARGS)

test-pages: $(VENV)/.installed-dev
	$(BIN)/pytest -m "pages and not cluster" $(IN_PARALLEL) $(ARGS)

test-cluster: $(VENV)/.installed-dev
	$(BIN)/pytest -m "cluster and not long" $(IN_PARALLEL) $(ARGS)

test-long: $(VENV)/.installed-dev
	$(BIN)/pytest -m long $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

check-java:
	@test -z "$(PYTHON)" || $(PYTHON) -m reelrank.system.java_search

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "reelrank needs Python 3.11 to 3.14. Install it, or set PYTHON=path." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	@echo "Installing reelrank into $(VENV). Spark is a large download, so the first time takes a few minutes."
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	@touch $@ $(VENV)/.installed
