PYTHON ?= python3
BIN := .venv/bin
C_SOURCES := $(wildcard agent/*.c agent/*/*.c)
C_FILES := $(C_SOURCES) $(wildcard agent/*.h agent/*/*.h)
C_STRICT := -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Werror
# Old enough for Debian 12's Go.
BENCHSTAT := golang.org/x/perf/cmd/benchstat@v0.0.0-20230113213139-801c7ef9e5c5
# A C compiler for the BSDs and arm64.
ZIG := ziglang==0.17.1
AGENT := src/kerncost/bin/kerncost-agent
SANITIZED := build/sanitized/kerncost-agent
LAB_PYTEST := CI=true $(BIN)/pytest -o addopts='-ra --import-mode=importlib' tests/system
# uv is quicker than pip, but reads none of pip's settings. `make run UV=` uses pip all the same.
UV := $(shell command -v uv)
ifeq ($(UV),)
INSTALL_PACKAGES := $(BIN)/pip install --quiet --disable-pip-version-check
else
INSTALL_PACKAGES := "$(UV)" pip install --quiet --compile-bytecode --python $(BIN)/python
endif
# Where Python may not write bytecode, every command would compile the source again.
COMPILE_SOURCE := $(BIN)/python -m compileall -q src

# Or it would be in the environment of each build, and so in its key.
unexport ARGS

.PHONY: run install test-tools system-tools test test-slow test-faults test-reboot test-lab lint sanitize bench pin clean

run: install
	@$(BIN)/kerncost run $(ARGS)

install: $(AGENT)

.venv/pyvenv.cfg:
	@PYTHON=$(PYTHON) scripts/system-packages run
	@$(PYTHON) -m venv .venv

# Installing the package compiles the agent.
$(AGENT): .venv/pyvenv.cfg pyproject.toml constraints.txt scripts/build_hook.py $(C_FILES)
	@echo "Installing kerncost into .venv" >&2
	@$(INSTALL_PACKAGES) -c constraints.txt -e . >&2
	@$(COMPILE_SOURCE)

.venv/dev-tools: pyproject.toml constraints.txt | $(AGENT)
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

test-tools:
	@$(MAKE) --no-print-directory -j2 .venv/dev-tools system-tools
	@$(COMPILE_SOURCE)

system-tools: .venv/pyvenv.cfg
	@PYTHON=$(PYTHON) scripts/system-packages test
	@test -x $(BIN)/benchstat || ! command -v go >/dev/null || GOBIN=$(CURDIR)/$(BIN) go install $(BENCHSTAT)
	@scripts/test-kernels build/kernels cloud generic
	@scripts/non-free-programs build/non-free

test: test-tools
	@$(MAKE) --no-print-directory -j2 --output-sync lint sanitize
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n 3 --dist worksteal -m 'not slow'

# What would take `make test` past 15 minutes.
test-slow: test-tools
	@PYTHON=$(PYTHON) scripts/system-packages test linux
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n 2 --dist worksteal -m slow

# What `make test` only samples: 200 kills, and forty times the fuzzing.
test-faults: $(SANITIZED) install .venv/dev-tools
	EFFORT=40 $(BIN)/pytest -n 2 --dist worksteal tests/faults $(ARGS)
	EFFORT=40 KERNCOST_AGENT=$(CURDIR)/$(SANITIZED) $(BIN)/pytest -m agent tests/faults

# Whole machines under emulation. These take root on Debian.
build/lab-%/ready: scripts/lab-image constraints.txt | install
	@CI=true PYTHON=$(PYTHON) scripts/system-packages lab
	scripts/lab-image $(@D) $* $(CURDIR)/$(BIN)/python

# A real reboot with a killed controller.
test-reboot: test-tools build/lab-trixie/ready
	$(LAB_PYTEST) -m guards_machines

test-lab: test-slow build/lab-own/ready build/lab-trixie/ready build/lab-hardened/ready
	@CI=true scripts/test-kernels build/kernels cloud other arm64 trixie trixie-backports
	@scripts/current-programs build/programs
	@$(BIN)/pip install --quiet --disable-pip-version-check $(ZIG)
	$(LAB_PYTEST) $(ARGS)

lint: install .venv/dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(CC) $(C_STRICT) -O2 $(C_SOURCES) -lm -o /dev/null

$(SANITIZED): $(C_FILES)
	@mkdir -p $(@D)
	$(CC) $(C_STRICT) -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all $(C_SOURCES) -lm -o $@
	@cp $@ $@-libc

sanitize: $(SANITIZED) install .venv/dev-tools
	KERNCOST_AGENT=$(CURDIR)/$(SANITIZED) $(BIN)/pytest -q -n 2 -m agent

bench: test-tools
	@PYTHON=$(PYTHON) scripts/system-packages bench linux
	$(BIN)/python benchmarks/run.py $(ARGS)

# Pins the newest versions that pyproject.toml allows. Use the oldest Python that must work, such as Debian 12's 3.11.2.
pin:
	rm -rf build/pin && $(PYTHON) -m venv build/pin && build/pin/bin/pip install --quiet '.[dev]'
	build/pin/bin/pip freeze --exclude kerncost > constraints.txt

clean:
	rm -rf .venv build dist src/kerncost/bin
