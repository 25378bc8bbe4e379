IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
PYTHON ?= $(shell python3 $(IS_SUPPORTED) && echo python3 || echo python3.15)
BIN := .venv/bin

.PHONY: setup run test lint pytest installs clients bench chaos pin FORCE

setup: .venv/installed
	@.ci/install redis

# A virtual environment of an older Python is replaced.
.venv/pyvenv.cfg: $(shell $(BIN)/python $(IS_SUPPORTED) || echo FORCE)
	@$(PYTHON) $(IS_SUPPORTED) || { echo "Banzuke needs Python 3.15: install it with \`uv python install 3.15\` or \
	\`brew install python@3.15\`, or run \`make PYTHON=/path/to/python3.15\`." >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/install venv
	$(PYTHON) -m venv --clear .venv

# Installing also compiles the translations.
.venv/installed: .venv/pyvenv.cfg pyproject.toml requirements-dev.txt $(wildcard */locale/*/LC_MESSAGES/*.po)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt --editable '.[dev]'
	@touch $@

run: setup
	@exec $(BIN)/banzuke serve --demo $(ARGS)

test: lint pytest

# Loading the settings makes a home, so the checks get a throw-away one.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	export BANZUKE_HOME="$$(mktemp -d)" DATABASE_URL= REDIS_URL=; trap 'rm -r "$$BANZUKE_HOME"' EXIT; \
	$(BIN)/mypy && $(BIN)/mypy clients/python/src && $(BIN)/banzuke check --fail-level WARNING && $(BIN)/banzuke makemigrations --check --dry-run

pytest: setup
	@.ci/install node
	$(BIN)/pytest --numprocesses auto --dist loadfile $(ARGS)

installs: setup
	$(BIN)/python -m tests.installs
	@.ci/install node
	$(BIN)/pytest tests/clients/check_packages.py

clients: setup
	@command -v dotnet >/dev/null || { echo "There is no dotnet on PATH. Install the .NET SDK 8 or later from \
	https://dot.net, or run: conda install -c conda-forge dotnet-sdk" >&2; exit 1; }
	$(BIN)/pytest tests/clients/check_csharp.py $(ARGS)

bench: setup
	@.ci/install postgres wrk
	$(BIN)/python -m benchmarks $(ARGS)

chaos: setup
	$(BIN)/python -m tests.chaos $(ARGS)

pin:
	uv pip compile --quiet --universal --python-version 3.15 --extra dev --no-annotate \
		--custom-compile-command 'make pin' --output-file requirements-dev.txt pyproject.toml $(ARGS)
