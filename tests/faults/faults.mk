# The library that tests/command/test_faults.c preloads. It is built without CFLAGS, since a
# sanitizer's runtime must not be pulled into the programs that memprof starts.
$(BUILD)/tests/faults.so: tests/faults/preload.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_CFLAGS) -O1 -shared -fPIC $< -o $@

$(BUILD)/tests/command/test_faults: | $(BUILD)/tests/faults.so
