# make lint    checks formatting, includes and types, and runs ruff, shellcheck and clang-tidy
# make format  reformats the C and Python code

SOURCE_DIRECTORIES := client daemon schema tests
C_SOURCES := $(shell find $(SOURCE_DIRECTORIES) -name '*.c')
FORMATTED_FILES = $(C_SOURCES) $(shell find $(SOURCE_DIRECTORIES) -name '*.h' -o -name '*.cpp')
SHELL_SCRIPTS = $(shell grep -rlE '^.!.*[/ ](ba)?sh$$' .ci docs $(SOURCE_DIRECTORIES))
RUFF := '$(ENVIRONMENTS)/lint/bin/ruff'
MYPY := '$(ENVIRONMENTS)/lint/bin/mypy'
TIDY_STAMPS := $(C_SOURCES:%.c=$(BUILD)/%.tidy)

.PHONY: lint format lint-format lint-includes lint-shell lint-web lint-python lint-c

# The fastest checks come first.
lint:
	@.ci/install build test lint lint-web integrations
	+@$(SUBMAKE) lint-format lint-includes lint-shell lint-web lint-python lint-c

lint-format:
	@echo clang-format; clang-format-22 --dry-run --Werror $(FORMATTED_FILES)
	$(RUFF) format --check .

lint-includes:
	$(PYTHON) .ci/check_includes.py

lint-shell:
	shellcheck $(SHELL_SCRIPTS) client/package/completion.bash

lint-web:
	'$(ENVIRONMENTS)/lint-web/bin/tsc' -p client/web

lint-python:
	$(RUFF) check .
	$(MYPY) --config-file client/python/pyproject.toml \
	    --python-executable '$(INTEGRATIONS_PYTHON)' client/python/pairscore docs/examples .ci/*.py

lint-c: $(TIDY_STAMPS)

# The object is a prerequisite because it is rebuilt when the file or one of its headers changes.
$(TIDY_STAMPS): $(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@echo clang-tidy $<; clang-tidy-22 --quiet $< -- $(PROJECT_CFLAGS)
	@touch $@

format:
	@.ci/install lint
	clang-format-22 -i $(FORMATTED_FILES)
	$(RUFF) format .
