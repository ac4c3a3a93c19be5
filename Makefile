PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH_TESTS := tests/test_device.py tests/test_denoise_training.py

.PHONY: demo test test-slow test-device lint

demo: $(VENV)/.package
	$(BIN)/patchica analyze --sample -o out/demo --force

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder \
		$(addprefix --ignore ,$(TORCH_TESTS)) -m "not slow"

test-slow: $(VENV)/.test
	$(BIN)/pytest $(addprefix --ignore ,$(TORCH_TESTS)) -m slow

test-device: $(VENV)/.test $(VENV)/.gpu
	$(BIN)/pytest $(TORCH_TESTS)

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
