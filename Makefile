# Each target does its own set-up, under .venv and .cache. COMFYUI_DIR selects your own ComfyUI.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
ENVIRONMENT := .venv/.python-$(VERSION)
BIN := .venv/bin
PACK := $(wildcard __init__.py nodes)

.PHONY: test test-core test-host test-package test-editor lint types demo bench host browser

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

# The browser tests on another release of the front end than the latest, which `make test` uses.
FRONT_END ?= 1.32.9
test-editor: .venv/.has-dev host browser .cache/front-end-$(FRONT_END)
	COMFYUI_FRONT_END=.cache/front-end-$(FRONT_END)/comfyui_frontend_package/static $(BIN)/python -m pytest tests/web $(ARGS)

# The built package on the newest Python, which the development tools do not yet support.
NEWEST := 3.15
test-package:
	@$(call require,python$(NEWEST),$(NEWEST))
	tests/package.sh python$(NEWEST)

.cache/front-end-%: | $(ENVIRONMENT)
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

# Its name holds the version, so an environment of another Python is built anew.
$(ENVIRONMENT):
	@$(call require,$(PYTHON),$(VERSION))
	$(PYTHON) -m venv --clear .venv
	@touch $@

require = $(1) -c 'import sys; sys.exit(not sys.version.startswith("$(2)."))' 2>/dev/null || \
	{ echo "This needs Python $(2). Install it so that $(1) runs it, for example from python.org." >&2; exit 1; }

.venv/.has-host: pyproject.toml $(ENVIRONMENT)
	$(BIN)/python -m pip install --quiet --editable ".[cli,host,stamps]"
	@touch $@

.venv/.has-dev .venv/.has-bench: .venv/.has-%: .venv/.has-host
	$(BIN)/python -m pip install --quiet --editable ".[cli,host,stamps,$*]"
	@touch $@
