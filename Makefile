PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# ARGS goes to the command behind run, test or nightly: make run ARGS="pumps --seed 3"

.PHONY: install run test lint nightly pins

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) \
		else "crosscheck needs Python 3.11 or later: make PYTHON=/path/to/python3")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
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
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --quiet \
		--no-annotate --custom-compile-command 'make pins' --output-file constraints.txt $(ARGS)
