PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-device lint

demo: $(VENV)/.package
	$(BIN)/patchica analyze --sample -o out/demo --force

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder \
		--ignore tests/test_device.py -m "not slow"

test-slow: $(VENV)/.test
	$(BIN)/pytest --ignore tests/test_device.py -m slow

test-device: $(VENV)/.test $(VENV)/.gpu
	$(BIN)/pytest tests/test_device.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.gpu: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
