# make bench              runs every section, and prints the results as Markdown
# make bench ONLY=socket  runs the given sections, separated by commas
# make bench QUICK=1      uses small inputs, to check that the benchmark runs

BENCH_SECTIONS := socket ledger kernels metrics history repair files clients
# The peer service needs Debian's uvloop. The other peers come from the integrations environment.
DEBIAN_SECTIONS := socket ledger
comma := ,
SELECTED_SECTIONS = $(or $(subst $(comma), ,$(ONLY)),$(BENCH_SECTIONS))
get_section_python = $(if $(filter $(1),$(DEBIAN_SECTIONS)),$(PYTHON),$(INTEGRATIONS_PYTHON))
# TEST_ENVIRONMENT ends with PYTHONPATH, which is extended here for the test harness.
run_section = $(TEST_ENVIRONMENT):'$(CURDIR)/tests' BENCH_QUICK='$(QUICK)' \
    MLFLOW_DISABLE_TELEMETRY=true '$(call get_section_python,$(1))' tests/bench/bench_$(1).py

BENCH_PROGRAMS_socket = pairscored bench-load bench-floors bench-bare_server
BENCH_PROGRAMS_ledger = pairscored bench-load
BENCH_PROGRAMS_kernels = pairscored bench-metric
BENCH_PROGRAMS_metrics = pairscored bench-metric
BENCH_PROGRAMS_history = pairscored pairscore
BENCH_PROGRAMS_repair = pairscored pairscore
BENCH_PROGRAMS_files = pairscored pairscore
BENCH_PROGRAMS_clients = pairscored bench-library

.PHONY: bench
bench: duckdb
	$(if $(filter-out $(BENCH_SECTIONS),$(SELECTED_SECTIONS)), \
	    $(error ONLY=$(ONLY) names an unknown section; the sections are $(BENCH_SECTIONS)))
	@.ci/install build test bench \
	    $(if $(filter-out $(DEBIAN_SECTIONS),$(SELECTED_SECTIONS)),integrations)
	+@$(SUBMAKE) --silent \
	    $(foreach section,$(SELECTED_SECTIONS),$(BENCH_PROGRAMS_$(section):%=$(BUILD)/%))
	@$(foreach section,$(SELECTED_SECTIONS),$(call run_section,$(section)) &&) true

$(addprefix $(BUILD)/bench-,load floors bare_server): $(BUILD)/bench-%: $(BUILD)/tests/bench/%.o \
    $(SCHEMA_OBJECTS)
	$(LINK) $^ $(LIB_LIBS) -o $@

$(BUILD)/bench-metric: $(BUILD)/tests/bench/metric.o $(DAEMON_OBJECTS) $(SCHEMA_OBJECTS)
	$(LINK) $^ $(DAEMON_LIBS) -o $@

$(BUILD)/bench-library: $(BUILD)/tests/bench/library.o $(BUILD)/libpairscore.a
	$(LINK) $^ $(LIB_LIBS) -o $@
