# Every target does its own set-up in .venv. To use an interpreter that already has the
# dependencies (on a machine with no network, say), pass PYTHON=/path/to/python.

# Tools are called by path: make 3.81, which macOS ships, ignores an exported PATH when it runs a
# simple command without a shell.
ifdef PYTHON
  BIN := $(dir $(shell command -v $(PYTHON)))
  CMAKE := $(firstword $(wildcard $(BIN)cmake) cmake)
  NINJA := $(firstword $(wildcard $(BIN)ninja) $(shell command -v ninja) ninja)
  CMAKE_TOOLS :=
  BUILD_TOOLS :=
  TEST_TOOLS :=
else
  BIN := $(CURDIR)/.venv/bin/
  PYTHON := $(BIN)python
  CMAKE := $(BIN)cmake
  NINJA := $(BIN)ninja
  CMAKE_TOOLS := .venv/installed-cmake
  BUILD_TOOLS := .venv/installed-build
  TEST_TOOLS := .venv/installed-test
  IS_FIRST_RUN := $(if $(wildcard $(BUILD_TOOLS)),,yes)
  SYSTEM_PYTHON := $(shell command -v python3)
endif

export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/runtime/python$(if $(PYTHONPATH),:$(PYTHONPATH))
# The harness starts hundreds of interpreters, and without bytecode each takes seconds.
unexport PYTHONDONTWRITEBYTECODE
OPWRIGHT := $(PYTHON) -m opwright
CONFIGURE := $(CMAKE) -S . -G Ninja -DCMAKE_MAKE_PROGRAM=$(NINJA) --log-level=WARNING
CONFIGURE_BUILD = $(CONFIGURE) -B build -DOPWRIGHT_WARNINGS_AS_ERRORS=ON \
  -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_EXPORT_COMPILE_COMMANDS=ON $(CMAKE_ARGS)
# As in a wheel, the package's folder is an install prefix for C programs.
PACKAGE := runtime/python/opwright

.PHONY: conformance test sanitize lint gen build head-start simulators mutants compute-sanitizer models bench figures fit clean

# The first time, one core compiles the checked-in sources while another sets up the Python side.
conformance: $(CMAKE_TOOLS)
	@$(MAKE) --no-print-directory build $(if $(IS_FIRST_RUN),simulators HEAD_START=head-start -j2)
	$(OPWRIGHT) conform $(ARGS)

test: $(TEST_TOOLS) build
	$(PYTHON) -m pytest -n auto --dist worksteal $(ARGS)

# Builds the libraries again under each set of sanitizers, and runs the tests marked `sanitized`.
# Only their files are collected: others load a library into Python, which a sanitizer refuses.
sanitize: sanitize-address-undefined sanitize-thread

sanitize-%: $(TEST_TOOLS) gen
	export OPWRIGHT_SANITIZE=$$(echo $* | tr - ,) OPWRIGHT_LIBRARY_DIR=$(CURDIR)/build/$*/lib && \
	$(CONFIGURE) -B build/$* -DCMAKE_BUILD_TYPE=None -DOPWRIGHT_SANITIZE=$$OPWRIGHT_SANITIZE \
	  $(CMAKE_ARGS) && \
	$(CMAKE) --build build/$* && \
	$(PYTHON) -m pytest -n auto -m sanitized $$(grep -rl --include='test_*.py' mark.sanitized tests) \
	  $(if $(filter thread,$*),-k threads) $(ARGS)

lint: $(TEST_TOOLS)
	$(OPWRIGHT) gen --check
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(BIN)lint-imports --no-cache
	$(PYTHON) -m mypy

gen: $(BUILD_TOOLS)
	$(OPWRIGHT) gen

# Ninja picks its own number of jobs, and would complain of make's job server.
build: gen $(HEAD_START)
	$(CONFIGURE_BUILD)
	MAKEFLAGS= $(CMAKE) --build build
	$(CMAKE) --install build --prefix $(PACKAGE) >/dev/null

# `build` follows, to catch up with the specs and to report any failure.
head-start: $(CMAKE_TOOLS)
	-$(CONFIGURE_BUILD) && MAKEFLAGS= nice $(CMAKE) --build build

simulators: gen
	$(PYTHON) -m opwright.harness.build_simulators

mutants: build
	$(OPWRIGHT) mutants $(ARGS)

# Needs a GPU, and compute-sanitizer from the CUDA toolkit.
compute-sanitizer: build
	for tool in memcheck racecheck; do \
	  compute-sanitizer --tool $$tool --target-processes all --error-exitcode 1 \
	    $(OPWRIGHT) conform --group sanitizer $(ARGS) || exit; \
	done

# Downloads five public models, and checks them on the CPU and then on a simulated M1.
MODEL_TABLE = $(PYTHON) -m opwright.harness.ane.model_table $(ARGS)
models: $(TEST_TOOLS) build
	$(MODEL_TABLE)
	$(OPWRIGHT) simulate --device none --chip m1 -- $(MODEL_TABLE)

bench: build
	$(OPWRIGHT) bench $(ARGS)

# Rewrites the tables and the plot of docs/performance.md from reports of `opwright bench`.
figures: $(TEST_TOOLS) gen
	$(PYTHON) -m opwright.harness.butterfly.bench.page $(ARGS)

# Refits the GPU planner's static model to reports of `opwright bench --variants`. Needs no GPU.
fit: $(TEST_TOOLS) gen
	$(PYTHON) -m opwright.harness.butterfly.model $(ARGS)

clean:
	rm -rf build dist $(addprefix $(PACKAGE)/,bin include lib)

# Most modules of the dependencies are never imported, so compiling them to bytecode is left until
# then. That goes for pip too, which the system's pip installs in a fraction of ensurepip's time.
INSTALL := install --quiet --no-compile
FIRST_PACKAGES := 'cmake>=3.24' ninja 'scikit-build-core>=1.0'

.venv/installed-cmake:
	$(SYSTEM_PYTHON) -m venv --without-pip .venv
	$(SYSTEM_PYTHON) -m pip --python $(PYTHON) $(INSTALL) pip $(FIRST_PACKAGES) 2>/dev/null || \
	  { $(PYTHON) -m ensurepip --default-pip && $(PYTHON) -m pip $(INSTALL) $(FIRST_PACKAGES); }
	touch $@

# The libraries are built by `make build`, so the editable install skips CMake.
.venv/installed-build .venv/installed-test: .venv/installed-%: pyproject.toml | .venv/installed-cmake
	$(PYTHON) -m pip $(INSTALL) --no-build-isolation --editable '.[$*]' \
	  --config-settings=wheel.cmake=false
	touch .venv/installed-build $@
