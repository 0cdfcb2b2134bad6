.PHONY: test-package test-cuda-versions test-aarch64 check-emulated

test-package: all $(BUILD)/tests/package/packages $(MOCK_GPUS)
	-@sh install-packages.sh test package
	@$(RUN_TESTS) $(BUILD)/tests/package/packages

# Builds the tracer and the sampler with the oldest and the newest headers, from NVIDIA's wheels.
WHEELS_12.6 := $(patsubst %,nvidia-%-cu12==12.6.37,cuda-cupti cuda-runtime nvtx nvml-dev) \
	nvidia-cuda-nvcc-cu12==12.6.20
WHEELS_13.5 := $(patsubst %,nvidia-%==13.5.76,cuda-cupti cuda-runtime nvtx) \
	$(patsubst %,nvidia-%==13.5.79,cuda-crt nvml-dev)

test-cuda-versions: $(BUILD)/cuda-12.6/wheels $(BUILD)/cuda-13.5/wheels
	@for folder in $(^D); do \
		$(MAKE) -s $(ALL_CORES) BUILD=$$folder CUDA_INCLUDE="$$(echo $$folder/wheels/*/*/include)" \
			$$folder/lib/memprof/libmemprof-tracer.so $$folder/lib/memprof/memprof-sampler \
			&& echo "ok    $$folder" || exit; \
	done

$(BUILD)/cuda-%/wheels:
	@$(PYTHON) -m pip install --quiet --no-deps --target $@ $(WHEELS_$*)

# Most Ascend hosts are aarch64. This cross-compiles memprof and the tests of importing, and runs
# both under qemu. It needs Debian, whose package sources serve every architecture.
ARM64 := $(abspath $(BUILD))/aarch64
ARM64_LIBRARIES := $(ARM64)/root/usr/lib/aarch64-linux-gnu:$(ARM64)/root/lib/aarch64-linux-gnu

test-aarch64: $(ARM64)/root.ok
	-@sh install-packages.sh aarch64
	@QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_SET_ENV=LD_LIBRARY_PATH=$(ARM64_LIBRARIES) \
		$(MAKE) -s $(ALL_CORES) check-emulated EMULATOR=qemu-aarch64 BUILD=$(ARM64) \
		CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CUDA_INCLUDE= \
		CPPFLAGS='-isystem $(ARM64)/root/usr/include' \
		LDFLAGS='$(addprefix -L,$(subst :, ,$(ARM64_LIBRARIES))) -Wl,-rpath-link,$(ARM64_LIBRARIES)' \
		ONLY='import ascend csv number'

$(ARM64)/root.ok: tests/package/arm64-libraries.sh
	@sh $< $(ARM64)/root
	@touch $@

# Tests find `memprof` on PATH, so a script of that name starts the emulator.
check-emulated: all $(TEST_PROGRAMS)
	@printf '#!/bin/sh\nexec %s %s "$$@"\n' $(EMULATOR) $(abspath $(BUILD)/memprof) \
		| install -D /dev/stdin $(BUILD)/emulated/memprof
	@MEMPROF=$(abspath $(BUILD)/emulated/memprof) sh tests/run.sh $(TEST_PROGRAMS)
