# Each target does its own set-up, under .venv and .cache. COMFYUI_DIR selects your own ComfyUI.
PYTHON ?= python3
BIN := .venv/bin
PACK := $(wildcard __init__.py nodes)

.PHONY: test test-core test-host test-editor lint types demo bench host browser

# Two halves of about equal length, side by side. With ARGS, pytest runs once, on what they select.
test: lint types host browser
ifeq ($(ARGS),)
	@OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --jobs 2 test-core test-host
else
	$(BIN)/python -m pytest $(ARGS)
endif

REAL_VAES := tests/nodes/test_real_vaes.py
test-core:
	$(BIN)/python -m pytest -q $(filter-out tests/nodes/ tests/web/,$(wildcard tests/[a-z]*/)) $(REAL_VAES)

test-host:
	$(BIN)/python -m pytest -q --ignore $(REAL_VAES) tests/nodes tests/web

# The browser tests on another release of the front end than the oldest, which `make test` uses.
FRONT_END ?= 1.62.3
test-editor: .venv/.has-dev host browser .cache/front-end-$(FRONT_END)
	COMFYUI_FRONT_END=.cache/front-end-$(FRONT_END)/comfyui_frontend_package/static $(BIN)/python -m pytest tests/web $(ARGS)

.cache/front-end-%: | .venv/bin/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ comfyui-frontend-package==$*

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy sees the source through links, so that the pack has an importable name and `nodes` is not ours.
types: .venv/.has-dev
	@mkdir -p .cache/types/pack
	@ln -sf $(addprefix ../../../,$(PACK) grow_core) .cache/types/pack/
	@ln -sf ../../grow_core ../../benchmarks .cache/types/
	cd .cache/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml $(addprefix pack/,$(PACK)) grow_core benchmarks

demo: host
	CHECKPOINT="$(CHECKPOINT)" $(BIN)/python -m harness.demo

ifneq ($(filter bench,$(MAKECMDGOALS)),)
ifeq ($(PICTURES),)
$(error Name a folder of pictures: make bench PICTURES=path)
endif
endif

bench: .venv/.has-bench host
	$(BIN)/python -m benchmarks "$(PICTURES)" $(ARGS)

host: .venv/.has-host
	$(BIN)/python -m harness.install

browser: .venv/.has-host
	@$(BIN)/python -m harness.browser

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.has-host: pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --quiet --editable ".[cli,host]"
	@touch $@

.venv/.has-dev .venv/.has-bench: .venv/.has-%: .venv/.has-host
	$(BIN)/python -m pip install --quiet --editable ".[cli,host,$*]"
	@touch $@
