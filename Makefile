VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
# ARGS goes to the command behind run, test or nightly: make run ARGS="pumps --seed 3"

is_right = $(1) -V 2>&1 | grep -qF 'Python $(VERSION).'

.PHONY: install run test lint nightly pins

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt .python-version
	@test -x $(BIN)/pip || $(call is_right,$(PYTHON)) || \
		{ echo "crosscheck needs Python $(VERSION): make PYTHON=/path/to/python$(VERSION)" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(call is_right,$(BIN)/python) || \
		{ echo "$(VENV) does not hold Python $(VERSION): delete it, and run make again" >&2; exit 1; }
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

run: install
	$(BIN)/crosscheck run $(ARGS)

# The tests start many processes, which PYTHONDONTWRITEBYTECODE would make each compile the source.
test: install
	$(BIN)/python -m compileall -q crosscheck reference_samplers
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# History pools only runs with different seeds, and must list a failed night too.
SEED ?= $$($(BIN)/python -c 'import secrets; print(secrets.randbits(32))')
nightly: install
	$(BIN)/crosscheck run --profile nightly --seed $(SEED) $(ARGS); status=$$?; \
	$(BIN)/crosscheck history && exit $$status

# Needs uv. Keeps each pin that still fits pyproject.toml; ARGS=--upgrade renews them all.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version $(VERSION) --quiet \
		--no-annotate --custom-compile-command 'make pins' --output-file constraints.txt $(ARGS)
