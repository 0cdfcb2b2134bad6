VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CUDA_HOME ?= /usr/local/cuda
PYTHON ?= python3

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-format-nonliteral -Wno-format-truncation -Wno-unknown-warning-option \
	-Wno-missing-field-initializers -Werror
PROJECT_CFLAGS := -std=c11 -D_GNU_SOURCE -DMEMPROF_VERSION='"$(VERSION)"' -I. -pthread $(WARNINGS)
LIBRARIES := -lsqlite3 -lyajl -lcsv -lz -lncursesw -l:libstdc++.so.6 -lm -ldl -pthread

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.PHONY: all clean
all: $(BUILD)/memprof

include collectors/cupti/cupti.mk
all: $(RECORDING_PARTS)

CORE_SOURCES := $(filter-out cli/main.c $(CUDA_SOURCES),$(call sources_in,cli collectors analyzers schema))
SQL_FILES := $(sort $(wildcard schema/migrations/*.sql schema/derived/*.sql))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/sql_files.o: schema/embed-sql.sh $(SQL_FILES) schema/derived schema/migrations
	@mkdir -p $(@D)
	sh schema/embed-sql.sh > $(@:.o=.c)
	$(CC) $(PROJECT_CFLAGS) $(CFLAGS) -c $(@:.o=.c) -o $@

$(BUILD)/libcore.a: $(call objects_of,$(CORE_SOURCES)) $(BUILD)/obj/sql_files.o
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/memprof: $(call objects_of,cli/main.c) $(BUILD)/libcore.a
	$(CC) $(CFLAGS) $(LDFLAGS) $< -Wl,--whole-archive $(BUILD)/libcore.a -Wl,--no-whole-archive \
		$(LIBRARIES) -o $@

clean:
	$(RM) -r $(BUILD)

include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
