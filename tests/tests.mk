# Each tests/*/test_*.c is one cmocka program. `make check ONLY=store` runs those whose
# path contains "store".
TEST_SOURCES := $(sort $(wildcard tests/*/test_*.c))
SELECTED_TESTS := $(if $(ONLY),$(foreach test,$(TEST_SOURCES),$(if $(findstring $(ONLY),$(test)),$(test))),$(TEST_SOURCES))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(SELECTED_TESTS))
SUPPORT_OBJECTS := $(call objects_of,$(wildcard tests/support/*.c))
.SECONDARY: $(call objects_of,$(TEST_SOURCES)) $(SUPPORT_OBJECTS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(SUPPORT_OBJECTS) $(BUILD)/libcore.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARIES) -o $@

# One library stands in for both of NVIDIA's.
MOCK := $(BUILD)/tests/mock
MOCK_SOURCES := $(wildcard tests/mock/*.c)
$(call objects_of,$(MOCK_SOURCES)): PROJECT_CFLAGS += $(CUDA_CFLAGS) -fPIC

$(MOCK)/libcupti.so: $(call objects_of,$(filter-out %/program.c,$(MOCK_SOURCES)))
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -ldl -pthread -o $@
	@ln -sf libcupti.so $(@D)/libcuda.so.1

$(MOCK)/program: $(call objects_of,tests/mock/program.c collectors/cupti/control.c) $(MOCK)/libcupti.so
	@$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -L$(@D) -lcupti -ldl -pthread -o $@

.PHONY: check test lint format
check: all $(TEST_PROGRAMS) $(if $(HAVE_CUPTI),$(MOCK)/program)
	@MEMPROF=$(abspath $(BUILD)/memprof) sh tests/run.sh $(TEST_PROGRAMS)

test: check

# `make lint FILES="a.c b.h"` and `make format FILES=...` take only those files.
FILES ?= $(shell find cli collectors analyzers schema tests -name '*.[ch]' -o -name '*.cu')
TIDY_STAMPS := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out $(if $(HAVE_CUPTI),,$(CUDA_SOURCES) $(MOCK_SOURCES)),$(filter %.c,$(FILES))))

$(BUILD)/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_CFLAGS) $(CUDA_CFLAGS) > $@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: $(TIDY_STAMPS)
	@clang-format --dry-run --Werror $(FILES)

format:
	@clang-format -i $(FILES)
