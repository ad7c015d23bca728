LIB_OBJECTS := $(call objects,client/lib/*.c)
CLI_OBJECTS := $(call tree_objects,client/cli)
FORMATS_OBJECTS := $(call tree_objects,client/formats) $(JSON_OBJECT)
SONAME := libpairscore.so.0

.PHONY: libraries duckdb demo
libraries: $(BUILD)/libpairscore.a $(BUILD)/libpairscore.so

$(LIB_OBJECTS) $(SCHEMA_OBJECTS): PROJECT_CFLAGS += -fPIC -fvisibility=hidden

# A partial link, so that the symbols which pairscore.h does not declare can be made local.
$(BUILD)/libpairscore.o: $(LIB_OBJECTS) $(SCHEMA_OBJECTS)
	$(CC) -r -nostdlib $^ -o $@
	objcopy --localize-hidden $@

$(BUILD)/libpairscore.a: $(BUILD)/libpairscore.o
	$(AR) rcs $@ $<

$(BUILD)/$(SONAME): $(BUILD)/libpairscore.o
	$(CC) -shared $(LINK_FLAGS) -Wl,-soname,$(SONAME) $< $(LIB_LIBS) -o $@

$(BUILD)/libpairscore.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/pairscore: $(CLI_OBJECTS) $(FORMATS_OBJECTS) $(LIB_OBJECTS) $(SCHEMA_OBJECTS)
	$(LINK) $^ $(CLI_LIBS) -o $@

# The CLI loads this library when it reads Parquet.
duckdb:
	@.ci/install-duckdb $(BUILD)/duckdb

demo: duckdb
	@.ci/install build
	@echo 'Building in $(BUILD) ...'
	+@$(SUBMAKE) --silent programs
	@docs/demo/demo.sh $(BUILD)
