# make test-aarch64  cross-compiles the metric property tests with clang and runs them under qemu.
#                    The NEON kernels must produce the same bits as the native build.
.PHONY: test-aarch64
AARCH64_BUILD := $(abspath $(BUILD))/aarch64
AARCH64_ROOT := $(AARCH64_BUILD)/root
AARCH64_LIBRARIES := $(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu

# The same tests as in unit-tests, without Criterion.
$(BUILD)/metric-portable: $(METRIC_OBJECTS) $(call objects,tests/unit/metric_portable/*.c \
    tests/unit/metric_oracle.c tests/unit/metric_properties.c \
    tests/unit/metric_sample.c tests/unit/term_sample.c) \
    $(BUILD)/metric-support.a
	$(LINK) $^ $(shell pkg-config --libs $(MSGPACK) gmp sleef jansson libcrypto) -lm -o $@

# An archive, so that only the members in use need their libraries.
$(BUILD)/metric-support.a: $(SCHEMA_OBJECTS) $(call tree_objects,daemon/base)
	rm -f $@ && $(AR) qcs $@ $^

# The arm64 libraries are unpacked, not installed, and apt uses a private package index for them.
AARCH64_APT = apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
    -o Dir::State::Lists=$(AARCH64_BUILD)/apt/lists -o Dir::State::Status=/dev/null \
    -o Dir::Cache=$(AARCH64_BUILD)/apt -o APT::Sandbox::User=$$(id -un)

$(AARCH64_ROOT): tests/aarch64.mk
	rm -rf $@ $(AARCH64_BUILD)/apt && mkdir -p $(AARCH64_BUILD)/apt/lists/partial
	$(AARCH64_APT) update
	cd $(AARCH64_BUILD)/apt && \
	    $(AARCH64_APT) download libgmp-dev libjansson-dev libssl-dev lib$(MSGPACK)-dev \
	        libsleef-dev libsleef3 && \
	    for package in *.deb; do dpkg-deb -x $$package root || exit; done
	mv $(AARCH64_BUILD)/apt/root $@ && touch $@

# SLEEF has no static library, so the program is linked dynamically. The linker takes the other
# libraries from their archives, since their shared objects are not unpacked.
test-aarch64:
	@.ci/install build aarch64
	+@$(SUBMAKE) $(AARCH64_ROOT) $(BUILD)/metric-portable
	+@$(SUBMAKE) BUILD=$(AARCH64_BUILD) CC='clang-22 --target=aarch64-linux-gnu' SANITIZE= \
	    CPPFLAGS='$(addprefix -isystem $(AARCH64_ROOT)/usr/include/,. aarch64-linux-gnu)' \
	    LDFLAGS='-fuse-ld=lld -L$(AARCH64_LIBRARIES) -Wl,-rpath,$(AARCH64_LIBRARIES)' \
	    $(AARCH64_BUILD)/metric-portable
	$(BUILD)/metric-portable >$(AARCH64_BUILD)/expected
	qemu-aarch64 -L /usr/aarch64-linux-gnu $(AARCH64_BUILD)/metric-portable >$(AARCH64_BUILD)/actual
	diff $(AARCH64_BUILD)/expected $(AARCH64_BUILD)/actual
	@echo "Identical on aarch64: $$(cat $(AARCH64_BUILD)/actual)"
