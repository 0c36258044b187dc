PYTHON ?= python3
# The release that the tests are run against; the package itself accepts a range.
TORCH ?= torch==2.13.0

DEMO := .venv-demo
DEV := .venv

.PHONY: demo test lint clean

demo: $(DEMO)/installed
	$(DEMO)/bin/edgediag demo

test: lint
	$(DEV)/bin/pytest

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

clean:
	rm -rf $(DEMO) $(DEV) build dist

# The demo has its own environment, so that it runs on just what a device installs.
$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --disable-pip-version-check "$(TORCH)"
	$(DEV)/bin/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
