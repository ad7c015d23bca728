# The metric and numeric layers. The SIMD kernels are compiled for the baseline instruction set,
# and on x86-64 also for AVX2 and AVX-512.

METRIC_OBJECTS := $(call tree_objects,daemon/metric daemon/numeric)

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null || echo x86_64-)),)
METRIC_OBJECTS += $(foreach isa,avx512 avx2, \
    $(patsubst %,$(BUILD)/daemon/numeric/%_kernel.$(isa).o,ball exact term))

$(BUILD)/%.avx512.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) '-DWITH_ISA_SUFFIX(function)=function##_avx512' -mavx512f -mfma -c $< -o $@

$(BUILD)/%.avx2.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) '-DWITH_ISA_SUFFIX(function)=function##_avx2' -mavx2 -mfma -c $< -o $@
endif

# -O2 alone does not vectorize the widening loops, whose trip count is unknown.
$(BUILD)/daemon/metric/pair_view.o: PROJECT_CFLAGS += -ftree-vectorize
# Loops with libm calls or conditions are vectorized only if errno and exception flags are unused.
$(BUILD)/daemon/numeric/reference_terms.o $(BUILD)/daemon/metric/definitions/huber.o: \
    PROJECT_CFLAGS += -ftree-vectorize -fno-math-errno -fno-trapping-math
# The unrolled partial totals map directly to vectors; the loop vectorizer would shuffle them.
$(BUILD)/daemon/numeric/scalar_sums.o: PROJECT_CFLAGS += -fno-tree-vectorize -ftree-slp-vectorize
