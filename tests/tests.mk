# Each tests/*/test_*.c is one cmocka program. `make check ONLY='store csv'` runs those whose
# path contains either word.
paths_with = $(foreach path,$(2),$(if $(findstring $(1),$(path)),$(path)))
selected = $(if $(ONLY),$(sort $(foreach word,$(ONLY),$(call paths_with,$(word),$(1)))),$(1))
TEST_SOURCES := $(sort $(wildcard tests/*/test_*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(call selected,$(TEST_SOURCES)))
PYTHON_TESTS := $(call selected,tests/trial tests/torch tests/npu)
SUPPORT_OBJECTS := $(call objects_of,$(wildcard tests/support/*.c))
.SECONDARY: $(call objects_of,$(TEST_SOURCES)) $(SUPPORT_OBJECTS)

$(BUILD)/tests/%: $(OBJECTS)/tests/%.o $(SUPPORT_OBJECTS) $(BUILD)/libcore.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARIES) -o $@

# One library stands in for both of NVIDIA's.
MOCK := $(BUILD)/tests/mock
MOCK_SOURCES := $(wildcard tests/mock/*.c)
$(call objects_of,$(MOCK_SOURCES)): PROJECT_CFLAGS += $(CUDA_CFLAGS) -fPIC
$(call objects_of,$(MOCK_SOURCES)): | $(CUDA_HEADERS)

$(MOCK)/libcupti.so: $(call objects_of,$(filter-out %/program.c,$(MOCK_SOURCES)))
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -ldl -pthread -o $@
	@ln -sf libcupti.so $(@D)/libcuda.so.1

$(MOCK)/program: $(call objects_of,tests/mock/program.c collectors/cupti/control.c) $(MOCK)/libcupti.so
	@$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -L$(@D) -lcupti -ldl -pthread -o $@

MOCK_GPUS := $(if $(HAVE_CUPTI),$(MOCK)/program)
RUN_TESTS := MEMPROF=$(abspath $(BUILD)/memprof) PYTHON='$(PYTHON)' sh tests/run.sh

.PHONY: test-programs check test test-sanitized test-gpu
test-programs: all $(TEST_PROGRAMS) $(MOCK_GPUS)

# The Python tests take longest, so they start first.
check: test-programs
	@$(RUN_TESTS) $(PYTHON_TESTS) $(TEST_PROGRAMS)

include tests/torch.mk

# Where torch cannot be fetched, the other tests still run, and the summary counts the skipped.
test:
	-@sh install-packages.sh build test torch
	@echo "Building memprof and its tests" >&2
	-@$(MAKE) -s -k $(ALL_CORES) $(if $(NEEDS_TORCH),$(TORCH)-newest.ok) test-programs
	@$(MAKE) -s check $(if $(NEEDS_TORCH),$$(test -e $(TORCH)-newest.ok && echo PYTHON=$(TORCH)-newest/bin/python))

# A finding exits with 99, so that it cannot pass for an error that a test expects. The Python
# tests run none of our C. These flags compile in half the time of -O1 -g, and keep line numbers.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
test-sanitized:
	@ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
		$(MAKE) -s $(ALL_CORES) check BUILD=$(BUILD)/asan CFLAGS='-Og -g1 $(SANITIZE)' \
		WERROR= PYTHON_TESTS=

# With MEMPROF=path, test-gpu and bench run that binary and do not build it. Such a target depends
# on $(BUILD_UNLESS_GIVEN) and runs $(BINARY_UNDER_TEST).
BUILD_UNLESS_GIVEN := $(if $(MEMPROF),,all)
BINARY_UNDER_TEST := $(abspath $(or $(MEMPROF),$(BUILD)/memprof))

test-gpu: $(BUILD_UNLESS_GIVEN)
	MEMPROF=$(BINARY_UNDER_TEST) $(PYTHON) -m unittest discover -v -s tests/gpu $(ONLY:%=-k %)
