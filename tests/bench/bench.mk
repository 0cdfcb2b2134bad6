# `make bench` measures the costs that the manual states; ONLY= picks parts of run.sh by name.
BENCH := $(BUILD)/bench
HTA := HolisticTraceAnalysis==0.5.0

$(BENCH)/%: tests/bench/%.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS) $< -lyajl -o $@

$(BENCH)/hta/installed:
	$(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet $(HTA) && touch $@

.PHONY: bench bench-tools
bench-tools: $(BENCH)/generate $(BENCH)/bare_yajl
	-@sh install-packages.sh bench
	-@$(MAKE) -s $(BENCH)/hta/installed

# The part that records needs none of them, so it runs on a GPU host with no network or headers.
bench: $(BUILD_UNLESS_GIVEN) $(if $(filter-out record,$(or $(ONLY),all)),bench-tools)
	@mkdir -p $(BENCH)
	@MEMPROF=$(BINARY_UNDER_TEST) PYTHON='$(PYTHON)' sh tests/bench/run.sh $(BENCH) $(ONLY)
