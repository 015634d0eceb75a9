PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
BIOME := npx --yes @biomejs/biome@2.6.11
KEY = $(ANTHROPIC_API_KEY)$(shell grep -Eos '^[^[:punct:]]*ANTHROPIC_API_KEY *= *.?[[:alnum:]]' .env)
unexport PYTHONDONTWRITEBYTECODE # the tests start many processes

.PHONY: run test test-claude-code lint format chaos bench screenshots

# Without a key for Claude, the bundled agents run on a scripted model.
run: $(VENV)/requirements.txt
	@exec $(BIN)/python manage.py up $(if $(KEY),,--demo) $(if $(PORT),--port $(PORT))

test: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests $(ARGS)

# Fetches Claude Code from npm, and runs it with no network.
test-claude-code: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests.real_claude $(ARGS)

chaos: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m benchmarks $(ARGS)

# Takes the pictures in docs/images again.
screenshots: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests.screenshots

lint: $(VENV)/requirements-dev.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/mypy
	$(BIOME) ci --error-on-warnings

format: $(VENV)/requirements-dev.txt
	$(BIN)/ruff format .
	$(BIOME) check --write

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ReviewHub needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# The copy in the environment records what was installed there.
$(VENV)/requirements.txt: requirements.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@cp $< $@

# Most of this is never imported, so it is compiled only as it is needed.
$(VENV)/requirements-dev.txt: requirements-dev.txt $(VENV)/requirements.txt
	$(INSTALL) --no-compile -r $<
	@cp $< $@
