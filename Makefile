PYTHON ?= python3
BIN := .venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: run test test-slow test-install test-cluster check bench

run: .venv/installed
	$(BIN)/python app.py

test: .venv/installed-dev .venv/gradio5/installed
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -q -m slow

test-install: .venv/installed-dev
	$(BIN)/python -m pytest -q -m install tests/test_packaging.py

test-cluster: .venv/installed-dev
	$(BIN)/pip install -q -r requirements-ray.txt
	$(BIN)/python -m pytest -q -m cluster tests/stepglass/runtime/cluster

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=agent:tools $(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.own_agent

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Stepglass needs Python 3.11 or newer: make run PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	@$(BIN)/pip show -q torch 2>/dev/null || echo 'torch has no build for this machine, so embedded models are off. Set STEPGLASS_MODEL to a hosted one.'
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

# An older Gradio and its client, which tests use as a peer.
.venv/gradio5/installed: .venv/installed tests/requirements-gradio5.txt
	$(PYTHON) -m venv .venv/gradio5
	.venv/gradio5/bin/pip install -q -r tests/requirements-gradio5.txt
	touch $@
