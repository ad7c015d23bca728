DAEMON_LAYERS := base ledger methods net recovery rpc service
# Everything but the top-level files, which hold main. Tests and fuzzers link these too.
DAEMON_OBJECTS := $(call tree_objects,$(DAEMON_LAYERS:%=daemon/%)) $(METRIC_OBJECTS) $(JSON_OBJECT)
DAEMON_MAIN_OBJECTS := $(call objects,daemon/*.c)

$(BUILD)/pairscored: $(DAEMON_MAIN_OBJECTS) $(DAEMON_OBJECTS) $(SCHEMA_OBJECTS)
	$(LINK) $^ $(DAEMON_LIBS) -o $@

$(call objects,$(shell grep -rl --include='*.c' '"revision.h"' daemon)): $(GENERATED)/revision.h

# Rewritten only when the revision changes, to avoid needless recompilation.
.PHONY: FORCE
$(GENERATED)/revision.h: FORCE
	@mkdir -p $(@D)
	@echo '#define CODE_REVISION "$(REVISION)"' | cmp -s - $@ || \
	    echo '#define CODE_REVISION "$(REVISION)"' >$@
