# `make bench` measures what memprof-performance(7) states; ONLY= picks parts of run.sh by name.
BENCH := $(BUILD)/bench
HTA := HolisticTraceAnalysis==0.5.0

$(BENCH)/%: tests/bench/%.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS) $< -lyajl -o $@

$(BENCH)/hta/installed:
	$(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet $(HTA) && touch $@

.PHONY: bench
bench: $(BUILD_UNLESS_GIVEN) $(BENCH)/generate $(BENCH)/bare_yajl
	-@sh install-packages.sh bench
	-@$(MAKE) -s $(BENCH)/hta/installed
	@MEMPROF=$(BINARY_UNDER_TEST) PYTHON='$(PYTHON)' sh tests/bench/run.sh $(BENCH) $(ONLY)
