PYTHON ?= python3
# The release that the tests are run against; the package itself accepts a range.
TORCH ?= torch==2.13.0

EDGEDIAG_CI_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/edgediag-ci

DEMO := .venv-demo
DEV := .venv
CONVERTER := .venv-onnx2tf
KERNELS := edgediag/inference/kernels
LIBRARY := $(KERNELS)/libedgediag_kernels.so
SPI := edgediag/sources/spi
SPI_READER := $(SPI)/edgediag-spi

.PHONY: demo test system-test guide-test board-test benchmark-test lint environment kernels wheels clean

demo: $(DEMO)/installed kernels
	$(DEMO)/bin/edgediag demo

# One core a worker, and a file's tests stay together so that its fixtures are built once.
test: lint kernels
	EDGEDIAG_CORES=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 \
		$(DEV)/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

# Boots Debian in qemu, and needs root. Each test goes on where the one before ended.
system-test: $(DEV)/installed
	$(DEV)/bin/pytest --exitfirst --verbose tests/system/deployment.py

# Installs edgediag afresh and trains, as a reader would.
guide-test: $(DEV)/installed
	TORCH="$(TORCH)" $(DEV)/bin/pytest --verbose tests/system/reader.py

# Trains, exports as C, and runs that on emulated microcontrollers.
board-test: $(DEV)/installed kernels
	$(DEV)/bin/pytest --verbose tests/system/microcontrollers.py

# Runs each script in benchmarks/ at a tiny size. The fuzzers' engine has wheels for few platforms.
benchmark-test: $(DEV)/installed $(CONVERTER)/installed kernels
	$(DEV)/bin/pip install --quiet --disable-pip-version-check atheris --editable ".[bench]"
	PATH="$$PATH:$(abspath $(CONVERTER))/bin" \
		$(DEV)/bin/pytest --verbose --numprocesses=auto --maxprocesses=4 tests/system/benchmarks.py

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

environment: $(DEV)/installed

# Without a compiler, edgediag runs on onnxruntime's own operators.
kernels: $(if $(shell command -v $(firstword $(CC))),$(LIBRARY) $(SPI_READER))

# For aarch64 and x86-64, with the kernels inside, so that a device needs no compiler.
wheels: $(DEV)/installed
	.ci/wheels $(abspath $(DEV))/bin/python "$(EDGEDIAG_CI_CACHE)" dist

clean:
	rm -rf $(DEMO) $(DEV) $(CONVERTER) $(LIBRARY) $(SPI_READER) build dist

$(LIBRARY): $(wildcard $(KERNELS)/*.c $(KERNELS)/*.h) $(KERNELS)/build.py
	$(PYTHON) $(KERNELS)/build.py

$(SPI_READER): $(SPI)/reader.c $(SPI)/build.py $(wildcard firmware_bridge/src/*.[ch])
	$(PYTHON) $(SPI)/build.py

# The demo has its own environment, so that it runs on just what a device installs.
$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --editable .
	touch $@

# It makes LiteRT's model files, and pins old versions of much that we use.
$(CONVERTER)/installed:
	$(PYTHON) -m venv $(CONVERTER)
	$(CONVERTER)/bin/pip install --quiet --disable-pip-version-check onnx2tf
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --disable-pip-version-check "$(TORCH)"
	$(DEV)/bin/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
