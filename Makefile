PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
PORT ?= 8000
BIN := .venv/bin
# Modules are compiled when first imported, and tests start hundreds of processes that import them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast lint lock python

demo: .venv/has-scoring
	@$(BIN)/goldpack serve --demo --port $(PORT)

# Reordered by their number of tests, the slowest files would come last and leave a core idle.
test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-fast: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --fast

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	data=$$(mktemp -d) && trap 'rm -rf "$$data"' EXIT && \
		DATABASE_URL= $(BIN)/goldpack django --data-dir "$$data" makemigrations --check --dry-run

# Pins the newest versions that pyproject.toml allows. Local suffixes such as +cpu exist on one index only.
lock: | python
	$(PYTHON) -m venv --clear .venv-lock
	.venv-lock/bin/python -m pip install --quiet --no-compile --editable ".[scoring,dev]"
	.venv-lock/bin/python -m pip list --format=freeze --exclude-editable --exclude pip > .venv-lock/pins
	{ echo '# Constraints for pip, written by `make lock`.'; sed 's/+.*//' .venv-lock/pins; } > requirements.lock
	rm -rf .venv-lock

.venv/has-scoring: .python-version pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/python -m pip install --constraint requirements.lock --editable ".[scoring]"
	@touch $@

.venv/has-dev: .python-version pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/python -m pip install --constraint requirements.lock uv
	$(BIN)/uv pip install --python $(BIN)/python --constraint requirements.lock --editable ".[scoring,dev]"
	@touch $@ .venv/has-scoring

$(BIN)/pip: .python-version
	@$(MAKE) --no-print-directory python
	$(PYTHON) -m venv --clear .venv

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
		echo "Goldpack needs Python 3.14 or newer. Name yours, as in: make demo PYTHON=/path/to/python3.14" >&2; exit 1; }
