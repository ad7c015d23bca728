# make test               unit, end-to-end and Python tests, with Debian's Python packages
# make test-sanitize      the same, and the PyTorch and Dask tests, under ASan and UBSan,
#                         with the latest Python packages
# make test-threads       the daemon under ThreadSanitizer, with mixed load
# make test-integrations  the Python package with real MLflow, PyTorch and Dask
# make test-mlflow        only the MLflow tests among those
# make test-long          200 rounds of kill -9, and five million requests
# make fuzz               each libFuzzer target in FUZZ_TARGETS, for FUZZ_SECONDS
# PYTEST_FLAGS is passed to pytest: make test PYTEST_FLAGS='-k tokens'

.PHONY: test test-sanitize test-threads test-integrations test-mlflow test-long fuzz
.PHONY: test-programs run-tests run-unit-tests run-thread-tests

CORE_COUNT := $(shell nproc)
# Most tests wait for a daemon or a disk sync, so two workers per core are faster than one.
PYTEST_JOBS ?= $(shell echo $$((2 * $(CORE_COUNT))))
PYTEST = -m pytest -q -p no:cacheprovider -n $(PYTEST_JOBS) $(PYTEST_FLAGS)
TEST_ENVIRONMENT = PAIRSCORE_BUILD='$(abspath $(BUILD))' PAIRSCORE_SANITIZE='$(SANITIZE)' \
    PATH='$(abspath $(BUILD))':"$$PATH" PYTHONPATH='$(CURDIR)/client/python'
LATEST_PYTHON := $(ENVIRONMENTS)/latest/bin/python
INTEGRATIONS_PYTHON := $(ENVIRONMENTS)/integrations/bin/python

PYTEST_PATHS := tests/e2e tests/python
MLFLOW_TESTS := $(wildcard tests/integrations/test_mlflow*.py)
FRAMEWORK_TESTS := $(filter-out $(MLFLOW_TESTS),$(wildcard tests/integrations/test_*.py))

test:
	@.ci/install build test
	+@$(SUBMAKE) run-tests

test-integrations: PYTEST_PATHS = tests/integrations
test-mlflow: PYTEST_PATHS = $(MLFLOW_TESTS)
# These tests are CPU-bound, and each worker imports MLflow or PyTorch.
test-integrations test-mlflow: PYTEST_JOBS = $(CORE_COUNT)
test-integrations test-mlflow: duckdb
	@.ci/install build integrations
	+@$(SUBMAKE) programs
	$(TEST_ENVIRONMENT) '$(INTEGRATIONS_PYTHON)' $(PYTEST) $(PYTEST_PATHS)

# One process, because pytest-xdist discards what the tests print.
test-long: override PYTEST_JOBS = 0
test-long:
	@.ci/install build test
	+@$(SUBMAKE) test-programs
	$(TEST_ENVIRONMENT) $(PYTHON) $(PYTEST) --long -s tests/e2e/test_crashes.py tests/e2e/test_load.py

test-programs: programs $(BUILD)/pairscored-faulty

run-tests: run-unit-tests test-programs duckdb
	$(TEST_ENVIRONMENT) '$(PYTHON)' $(PYTEST) $(PYTEST_PATHS)

run-unit-tests: $(BUILD)/unit-tests
	timeout 900 $<

$(BUILD)/unit-tests: $(call objects,tests/unit/*.c) \
    $(SCHEMA_OBJECTS) $(DAEMON_OBJECTS) $(FORMATS_OBJECTS)
	$(LINK) $^ -lcriterion -lmpfr $(DAEMON_LIBS) $(CLI_LIBS) -o $@

# The unmodified daemon, linked with a SQLite VFS that injects faults.
$(BUILD)/pairscored-faulty: $(call objects,tests/faults/*.c) \
    $(DAEMON_MAIN_OBJECTS) $(DAEMON_OBJECTS) $(SCHEMA_OBJECTS)
	$(LINK) -Wl,--wrap=clock_gettime $^ $(DAEMON_LIBS) -o $@

# $(call run_sanitized,DIRECTORY,SANITIZERS,MAKE_ARGUMENTS) fails if a sanitizer reports anything.
# Reports go to files, because no test sees the exit status of a daemon that started on demand.
# Combined with ASan, GCC's UBSan writes only to standard error, so it aborts and ASan reports that.
run_sanitized = reports='$(abspath $(1))/reports' && rm -rf "$$reports" && mkdir -p "$$reports" && \
    ASAN_OPTIONS="log_path=$$reports/address:handle_abort=1:allocator_may_return_null=1" \
    UBSAN_OPTIONS="log_path=$$reports/undefined:abort_on_error=1:print_stacktrace=1" \
    TSAN_OPTIONS="log_path=$$reports/thread:second_deadlock_stack=1" \
    $(SUBMAKE) BUILD=$(1) SANITIZE=$(2) $(3); status=$$?; \
    if grep -rh '' "$$reports"; then echo "Sanitizer reports are in $$reports"; exit 1; fi; \
    exit $$status
MEMORY_SANITIZERS := address,undefined

test-sanitize:
	@.ci/install build test latest
	+@$(call run_sanitized,$(BUILD)/sanitize,$(MEMORY_SANITIZERS),run-tests \
	    PYTHON='$(LATEST_PYTHON)' PYTEST_PATHS='$(PYTEST_PATHS) $(FRAMEWORK_TESTS)')

test-threads:
	@.ci/install build test
	+@$(call run_sanitized,$(BUILD)/threads,thread,run-thread-tests)

# These tests are CPU-bound, and a race needs the daemon's threads to run at the same time.
run-thread-tests: PYTEST_JOBS = $(shell echo $$((($(CORE_COUNT) + 1) / 2)))
run-thread-tests: $(BUILD)/pairscored $(BUILD)/pairscored-faulty
	$(TEST_ENVIRONMENT) $(PYTHON) $(PYTEST) tests/e2e/test_load.py tests/e2e/test_pipelining.py \
	    tests/e2e/test_uploads.py

FUZZ_SECONDS ?= 600
ALL_FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_TARGETS ?= $(ALL_FUZZ_TARGETS)
FUZZ_RUNS := $(ALL_FUZZ_TARGETS:%=run-fuzzer-%)
.PHONY: fuzz-seeds $(FUZZ_RUNS)

fuzz:
	@.ci/install build test fuzz
	+@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang-22 CXX=clang++-22 \
	    SANITIZE=fuzzer-no-link,$(MEMORY_SANITIZERS) $(FUZZ_TARGETS:%=run-fuzzer-%)

fuzz-seeds:
	$(PYTHON) tests/fuzz/seeds.py $(BUILD)/corpus

# Each target's corpus persists between runs. A failing input is saved in $(BUILD).
$(FUZZ_RUNS): run-fuzzer-%: $(BUILD)/fuzz-% fuzz-seeds
	@mkdir -p $(BUILD)/corpus/$*
	PAIRSCORE_MAX_DECOMPRESSED=1000000 \
	    $< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$*

$(ALL_FUZZ_TARGETS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(BUILD)/fuzzed.a
	$(LINK) -fsanitize=fuzzer $^ $(DAEMON_LIBS) $(CLI_LIBS) -o $@

$(BUILD)/fuzzed.a: $(SCHEMA_OBJECTS) $(DAEMON_OBJECTS) $(FORMATS_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

include tests/aarch64.mk tests/bench/bench.mk
