# What recording needs beside the memprof binary. Only these parts need the CUDA toolkit's headers.
CUDA_INCLUDE ?= $(wildcard $(CUDA_HOME)/include $(CUDA_HOME)/extras/CUPTI/include)
HAVE_CUPTI := $(wildcard $(addsuffix /cupti_pmsampling.h,$(CUDA_INCLUDE)))
NO_CUPTI_NOTE := Built without record, sweep and top: they need the headers of CUDA 12.6 or later \
	with CUPTI. Set CUDA_HOME if they are not in $(CUDA_HOME).
CUDA_CFLAGS := $(addprefix -isystem ,$(CUDA_INCLUDE) collectors/cupti/sampler/compat)

CUPTI_COMMON := collectors/cupti/control.c collectors/cupti/symbols.c
TRACER_SOURCES := $(wildcard collectors/cupti/tracer/*.c)
SAMPLER_SOURCES := $(wildcard collectors/cupti/sampler/*.c)
CUDA_SOURCES := $(TRACER_SOURCES) $(SAMPLER_SOURCES)
PYTHON_SOURCES := $(shell find collectors/torch -name '*.py')

PARTS := $(BUILD)/lib/memprof
RECORDING_PARTS := $(PYTHON_SOURCES:collectors/torch/%=$(PARTS)/python/%) \
	$(if $(HAVE_CUPTI),$(PARTS)/libmemprof-tracer.so $(PARTS)/memprof-sampler)

$(call objects_of,$(CUDA_SOURCES) $(CUPTI_COMMON)): PROJECT_CFLAGS += $(CUDA_CFLAGS) -fPIC -fvisibility=hidden

# nodelete: the tracer's thread and exit handler must outlive any dlclose().
$(PARTS)/libmemprof-tracer.so: $(call objects_of,$(TRACER_SOURCES) $(CUPTI_COMMON))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete $^ -ldl -pthread -o $@

$(PARTS)/memprof-sampler: $(call objects_of,$(SAMPLER_SOURCES) $(CUPTI_COMMON) \
		schema/util/error.c schema/util/memory.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -ldl -pthread -o $@

$(PARTS)/python/%.py: collectors/torch/%.py
	@install -D -m 644 $< $@
