# `make demo` and `make test` need only Python 3.11 or newer and make. They install into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Further options for pytest, the validation or the benchmark: make bench ARGS="--rows genome"
ARGS ?=

.PHONY: demo test install lint test-shared test-browser test-slow validate bench
.PRECIOUS: $(VENV)/extra-%

demo: $(VENV)/extra-report
	@echo "Scanning test_data/. The first run compiles for a few minutes."
	@$(BIN)/rvsel forward --vcf test_data/cohort.vcf.gz --pheno test_data/cohort.pheno.tsv \
		--covar test_data/cohort.covar.tsv --regions test_data/cohort.genes.bed --out build/demo --quiet
	@$(BIN)/python examples/significant.py build/demo.regions.tsv

test: $(VENV)/extra-test
	$(BIN)/pytest $(ARGS)

install: $(VENV)/extra-dev

lint: $(VENV)/extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs ../shared, bcftools, tabix and plink2.
test-shared: $(VENV)/extra-test
	$(BIN)/pytest -m shared $(ARGS)

# Needs Chromium.
test-browser: $(VENV)/extra-test
	$(BIN)/pytest -m browser $(ARGS)

# Needs git, a package index, and Python 3.11 and 3.13 on PATH.
test-slow: $(VENV)/extra-dev
	$(BIN)/pytest -m slow $(ARGS)

# Rewrites docs/validation.md. With ARGS=--small it only checks.
validate: $(VENV)/extra-test
	$(BIN)/python -m validation --data ../shared $(ARGS)

bench: $(VENV)/extra-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/extra-%: pyproject.toml | $(BIN)/pip
	@echo "Installing rvsel[$*] into $(VENV)."
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ $(if $(filter dev,$*),$(VENV)/extra-test)
