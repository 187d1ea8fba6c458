# The linters. FILES="a.c b.js" narrows them to those files.
.PHONY: lint lint-c lint-js lint-shell lint-python format

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
C_FILES = $(filter %.c %.h,$(FILES))
SHELL_FILES = $(shell grep -lE '^\#!.*\b(ba)?sh$$' $(FILES) /dev/null)
PYTHON_FILES = $(filter %.py,$(FILES))
TYPED_PYTHON_FILES = $(filter-out tests/%,$(PYTHON_FILES))
PYTHON_TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kennel/python-linters

lint: lint-c lint-js lint-shell lint-python

lint-c: $(ENGINE)/stamp
	@echo $(C_FILES) | xargs -r clang-format --dry-run --Werror
	@echo $(C_FILES) | xargs -r scripts/check-layers
	@echo $(filter %.c,$(C_FILES)) | xargs -r -n 4 -P $(shell nproc) \
		sh -c 'clang-tidy --quiet "$$@" -- $$0 2>&1 | { ! grep -v "warnings\? generated\.$$"; }' \
		"$(subst KENNEL_VERSION='"$(VERSION)"',KENNEL_VERSION=__VERSION__,$(KENNEL_CPPFLAGS)) -fopenmp"

lint-js: node_modules/.package-lock.json
	@echo $(filter %.js,$(FILES)) | xargs -r npx eslint --max-warnings 0
	$(if $(filter static/%,$(FILES)),@npx tsc --checkJs -p static)

lint-shell:
	@echo $(SHELL_FILES) | xargs -r shellcheck

lint-python: $(PYTHON_TOOLS)/bin/ruff
	@echo $(PYTHON_FILES) | xargs -r $(PYTHON_TOOLS)/bin/ruff check --quiet --line-length 120
	@echo $(TYPED_PYTHON_FILES) | xargs -r $(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports

$(PYTHON_TOOLS)/bin/ruff:
	python3 -m venv $(PYTHON_TOOLS)
	$(PYTHON_TOOLS)/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0

format:
	@echo $(C_FILES) | xargs -r clang-format -i
