PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The native engine is built only where there is Rust.
NATIVE := $(if $(shell command -v cargo),.venv/native)
CARGO = cd native && PYO3_PYTHON=$(abspath $(BIN))/python cargo

.PHONY: demo test lint bench chaos fuzz generate constraints

demo: $(INSTALLED)
	$(BIN)/rulestream demo $(ARGS)

# Tests start hundreds of processes, which would each compile the source where PYTHONDONTWRITEBYTECODE is set.
test: $(INSTALLED) $(NATIVE)
	$(if $(NATIVE),$(if $(ARGS),,$(CARGO) test --release --quiet --lib))
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(NATIVE),$(CARGO) fmt --check && rustfmt --edition 2024 --check fuzz/*.rs)
	$(if $(NATIVE),$(CARGO) clippy --release --quiet --all-targets --all-features -- --deny warnings)

bench: $(INSTALLED) $(NATIVE)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(INSTALLED) $(NATIVE)
	$(BIN)/python -m tests.chaos $(ARGS)

# Needs cargo-fuzz and nightly Rust. ARGS is the number of seconds for each reader.
fuzz: $(INSTALLED) $(NATIVE)
	$(BIN)/python -m tests.engine.native.fuzz $(ARGS)

# Rewrites schemas/ and the function reference from the code.
generate: $(INSTALLED)
	$(BIN)/python -m scripts.generate

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet '.[dev]'
	build/pins/bin/pip list --format=freeze --exclude rulestream --exclude pip --exclude setuptools > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/native: $(INSTALLED) $(wildcard native/*.toml native/src/*.rs native/src/*/*.rs)
	$(BIN)/pip install --quiet --force-reinstall ./native
	touch $@
