# Each target sets up what it needs first. Pass flags with ARGS, as in: make ladder ARGS="--rung simple"
PYTHON ?= python3
BIN := .venv/bin
# Tests often wait for a guest, so there are more workers than cores.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) \* 3 / 2)
COMMIT = $(shell git describe --always --dirty --abbrev=64 --exclude='*' 2>/dev/null)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: ladder ladder-qemu10 quick test test-firefox test-linux test-long lint mutants bench soak
.PHONY: setup test-setup run-packages test-packages guest

ladder: setup
	$(BIN)/macrig ladder $(ARGS)

ladder-qemu10: setup
	@sh scripts/qemu10.sh .qemu10
	@rm -rf reports/qemu10
	PATH="$$PWD/.qemu10/bin:$$PATH" $(BIN)/macrig ladder $(ARGS) --out reports/qemu10
	$(BIN)/python scripts/ran_on_qemu.py reports/qemu10 10

quick: test-setup lint
	$(BIN)/pytest -q -n auto --dist worksteal --quick -m "not long" $(ARGS)

test: test-setup
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not long" --junitxml=reports/tests.xml -o junit_suite_name="$(COMMIT)" $(ARGS)

test-firefox: test-setup
	@sh scripts/system-packages.sh firefox
	$(BIN)/pytest tests/evidence/report --browser firefox $(ARGS)

test-linux: test-setup
	@$(BIN)/python scripts/linux_images.py >/dev/null 2>&1 || fixtures/linux/build.sh
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m linux $(ARGS)

test-long: test-setup
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m long --junitxml=reports/tests-long.xml -o junit_suite_name="$(COMMIT)" $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

mutants: test-setup
	$(BIN)/python scripts/mutants.py --jobs 3 --json reports/mutants.json $(ARGS)

bench: setup
	@sh scripts/hfsprogs.sh .hfsprogs
	$(BIN)/python -m benchmarks $(ARGS)

soak: setup
	$(BIN)/python -m scripts.soak $(ARGS)

setup: run-packages
	@$(MAKE) --no-print-directory guest

# The system's packages and Python's are installed at the same time.
test-setup: run-packages
	@$(MAKE) --no-print-directory --jobs=2 guest test-packages

run-packages:
	@PYTHON=$(PYTHON) sh scripts/system-packages.sh run

test-packages:
	@sh scripts/system-packages.sh test
	@sh scripts/hfsprogs.sh .hfsprogs

guest:
	@$(MAKE) --no-print-directory --silent .venv/installed
	@$(BIN)/python fixtures/reference-guest/build.py >/dev/null

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "macrig needs Python 3.11 or later. Run: make PYTHON=python3.12")'
	@echo "Setting up .venv with pinned versions, and building the reference guest"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	touch $@
