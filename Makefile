PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint chaos bench

# Without a key for Claude, the bundled agents run on a scripted model.
run: $(VENV)/requirements.txt
	@exec $(BIN)/python manage.py up $(if $(ANTHROPIC_API_KEY),,--demo) $(if $(PORT),--port $(PORT))

test: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests $(ARGS)

chaos: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/requirements-dev.txt
	@$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/requirements-dev.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ReviewHub needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# The copy in the environment records what was installed there. Most of it is never imported,
# so compiling it all would only make the first run slower.
$(VENV)/%.txt: %.txt requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check -r $<
	@cp $< $@
