# `make` builds build/memprof, and in build/lib/memprof the parts that recording needs.
# Other targets are in package.mk, tests/tests.mk, tests/lint.mk and tests/*/*.mk.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CUDA_HOME ?= /usr/local/cuda
PYTHON ?= python3

CFLAGS ?= -O2 -g
WERROR ?= -Werror
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-format-nonliteral -Wno-format-truncation -Wno-unknown-warning-option \
	-Wno-missing-field-initializers $(WERROR)
PROJECT_CFLAGS := -std=c11 -D_GNU_SOURCE -DMEMPROF_VERSION='"$(VERSION)"' -I. -pthread $(WARNINGS)
LIBRARIES := -lsqlite3 -lyajl -lcsv -lz -lncursesw -l:libstdc++.so.6 -lm -ldl -pthread

MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:

CODE_FOLDERS := cli collectors analyzers schema
sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# For a sub-make: every core, unless the user gave a -j.
ALL_CORES = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all demo clean
all: $(BUILD)/memprof

include collectors/cupti/cupti.mk
all: $(RECORDING_PARTS)

CORE_SOURCES := $(filter-out cli/main.c $(CUDA_SOURCES),$(call sources_in,$(CODE_FOLDERS)))
SQL_FILES := $(sort $(wildcard schema/migrations/*.sql schema/derived/*.sql))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/sql_files.o: schema/embed-sql.sh $(SQL_FILES) schema/derived schema/migrations
	@mkdir -p $(@D)
	sh schema/embed-sql.sh > $(@:.o=.c)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $(@:.o=.c) -o $@

$(BUILD)/libcore.a: $(call objects_of,$(CORE_SOURCES)) $(BUILD)/obj/sql_files.o
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/memprof: $(call objects_of,cli/main.c) $(BUILD)/libcore.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@
	$(if $(HAVE_CUPTI),,@echo "$(NO_CUPTI_NOTE)" >&2)

# Works on a copy, since opening a database may upgrade it.
demo:
	-@sh install-packages.sh build
	@echo "Building $(BUILD)/memprof" >&2
	@$(MAKE) -s $(ALL_CORES) all
	@install -m 644 tests/data/demo.db $(BUILD)/demo.db
	@$(BUILD)/memprof report --db $(BUILD)/demo.db --format text
	@printf '\nTo explore this recording: %s\n' '$(BUILD)/memprof report --db $(BUILD)/demo.db'

clean:
	$(RM) -r $(BUILD)

include package.mk tests/tests.mk tests/lint.mk
-include $(wildcard tests/*/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
