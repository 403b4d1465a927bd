PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile
COMPILED := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo test lint sanitize scikit-learn docs bench

demo: $(VENV)/built $(VENV)/group-demo
	$(BIN)/python benchmarks/demo.py

test: $(VENV)/built $(VENV)/group-test
	$(PYTEST)

lint: $(VENV)/built $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint src benchmarks tests
	$(BIN)/mypy

# The tests, with Cython's bounds checks, AddressSanitizer and UBSan. Needs GCC on Linux.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: $(VENV)/built $(VENV)/group-test
	GRAFTWOOD_CHECKED=1 CFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q build -b build/sanitized \
		--build-lib build/sanitized/lib
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
		PYTHONPATH=$(CURDIR)/build/sanitized/lib \
		$(PYTEST) --capture=sys

# scikit-learn's own tests of trees and forests, run on our estimators.
scikit-learn: $(VENV)/built $(VENV)/group-test
	$(BIN)/python tests/scikit_learn_suite.py

docs: $(VENV)/built $(VENV)/group-docs
	$(BIN)/mkdocs build --strict

# For example: make bench ARGS="--quick --data FOLDER"
bench: $(VENV)/peers
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/created setup.py pyproject.toml $(COMPILED)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/python -m pip install -q --group $*
	touch $@

# With its dependencies, adaXT would pin Cython.
$(VENV)/peers: $(VENV)/built
	$(BIN)/python -m pip install -q -e ".[bench]"
	$(BIN)/python -m pip install -q --no-deps adaXT
	touch $@
