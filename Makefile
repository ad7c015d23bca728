# make         builds the daemon, the CLI and the library in build/; installs no packages
# make duckdb  downloads the library that reads Parquet; demo, test and install also do
# make demo    builds, then runs the examples in docs/demo
# make test    runs the unit, end-to-end and Python tests
# docs/development.md lists the other targets.

BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

VERSION := $(shell sed -n 's/.*RELEASE_VERSION[^"]*"\(.*\)".*/\1/p' schema/version.h)
REVISION := $(shell git describe --always --dirty --abbrev=12 2>/dev/null || echo unknown)
GENERATED := $(BUILD)/generated
# Where .ci/install creates the conda environments.
ENVIRONMENTS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pairscore

# A target that installs packages builds in a sub-make, which sees the installed files.
SUBMAKE = $(MAKE) --no-print-directory

# Expanded on use, because `make demo` and `make test` may install pkg-config first.
MSGPACK = $(shell pkg-config --exists msgpack-c && echo msgpack-c || echo msgpack)
LIB_LIBS = $(shell pkg-config --libs $(MSGPACK) openssl) -lm -pthread
CLI_LIBS = $(LIB_LIBS) $(shell pkg-config --libs jansson libzip zlib libzstd) -lcsv
DAEMON_LIBS = $(LIB_LIBS) $(shell pkg-config --libs libuv sqlite3 gmp sleef jansson)

define COMPILER_ERROR
pairscore requires GCC 16 or later (or clang 22), and CC=$(CC) is older or not installed.
To install GCC 16 from conda-forge with micromamba (see docs/install.md):
    .ci/install-gcc ~/.local/gcc-16
    export PATH=~/.local/gcc-16/bin:$$PATH
To use another compiler, set CC and CXX
endef
VERSION_TEST := \#if __GNUC__ >= 16 || __clang_major__ >= 22\nyes\n\#endif\n
IS_COMPILER_SUPPORTED = $(filter yes,$(shell printf '$(VERSION_TEST)' | $(CC) -E -P - 2>/dev/null))
# Runs once, before the first compilation, so that `sudo make install` needs no compiler on PATH.
CHECK_COMPILER = $(eval CHECK_COMPILER :=)$(if $(IS_COMPILER_SUPPORTED),,$(error $(COMPILER_ERROR)))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
    -fno-omit-frame-pointer)
# _FORTIFY_SOURCE requires optimization, and replaces libc functions that the sanitizers intercept.
IS_OPTIMIZED := $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
FORTIFY := $(if $(SANITIZE),,$(if $(IS_OPTIMIZED),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3))
HARDENING := -fstack-protector-strong -fstack-clash-protection $(FORTIFY)

# Exact scores depend on -ffp-contract=off: the compiler must not fuse a multiply and an add.
PROJECT_CFLAGS = -std=c23 -D_GNU_SOURCE -I. -Iclient/lib -I$(GENERATED) --embed-dir=. \
    -ffp-contract=off -fPIE -pthread $(WARNINGS)
# The C++ code wraps a header-only library, and must not need the C++ runtime.
PROJECT_CXXFLAGS = -std=c++23 -I. -fno-exceptions -fno-rtti -fPIE -Wall -Wextra $(WERROR)

COMPILE = $(CHECK_COMPILER)$(CC) $(PROJECT_CFLAGS) $(HARDENING) $(SANITIZER) $(CPPFLAGS) $(CFLAGS) \
    -MMD -MP
LINK_FLAGS = $(SANITIZER) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now
LINK = $(CC) -pie $(LINK_FLAGS)

# $(call objects,PATTERN...): the object of each source file that matches.
objects = $(patsubst %,$(BUILD)/%.o,$(basename $(wildcard $(1))))
# $(call tree_objects,DIRECTORY...): the object of each C and C++ file below the directories.
tree_objects = $(call objects,$(sort $(shell find $(1) -name '*.c' -o -name '*.cpp')))

# Separate from SCHEMA_OBJECTS, so that the library does not depend on Jansson.
JSON_OBJECT := $(BUILD)/schema/json_reader.o
SCHEMA_OBJECTS := $(filter-out $(JSON_OBJECT),$(call objects,schema/*.c))

.PHONY: all programs clean
.DELETE_ON_ERROR:

all:
	@.ci/install --check build
	+@$(SUBMAKE) programs

include daemon/metric/metric.mk daemon/daemon.mk client/client.mk client/install.mk
include tests/tests.mk .ci/lint.mk

programs: $(BUILD)/pairscored $(BUILD)/pairscore libraries

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CHECK_COMPILER)$(CXX) $(PROJECT_CXXFLAGS) $(HARDENING) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP \
	    -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(addprefix $(BUILD)/,client daemon schema tests) -name '*.d' 2>/dev/null)
