# `make wheel` leaves a wheel and a tarball for each architecture in build/dist. It needs Debian 12
# and micromamba. The ordinary objects and Debian's static libraries are linked against glibc 2.28,
# so a call that glibc 2.28 lacks fails the link.

# The name memprof on PyPI belongs to another project.
DISTRIBUTION := memprof_gpu
ARCHITECTURES := x86_64 aarch64
NATIVE := $(shell uname -m)
DIST ?= $(BUILD)/dist
GLIBC := $(abspath $(BUILD))/glibc-2.28
WHEEL_TOOLS := $(abspath $(BUILD))/wheel-tools

# Functions of an architecture.
foreign = $(filter-out $(NATIVE),$(1))
debian_name = $(subst x86_64,amd64,$(subst aarch64,arm64,$(1)))
sysroot = $(GLIBC)/$(1)-conda-linux-gnu/sysroot
library_root = $(if $(call foreign,$(1))$(wildcard $(BUILD)/$(1)/root.ok),$(abspath $(BUILD))/$(1)/root)
library_folders = $(addprefix $(call library_root,$(1)),/usr/lib/$(1)-linux-gnu /lib/$(1)-linux-gnu) \
	$(wildcard $(call library_root,$(1))/usr/lib/gcc/$(1)-linux-gnu/*)
cross_settings = $(if $(call foreign,$(1)),CC=$(1)-linux-gnu-gcc AR=$(1)-linux-gnu-ar \
	OBJECTS=$(BUILD)/$(1)/obj CFLAGS=-O2 CPPFLAGS='-isystem $(call library_root,$(1))/usr/include', \
	OBJECTS=$(OBJECTS)) CUDA_INCLUDE='$(CUDA_INCLUDE)'
portable_ldflags = -s --sysroot=$(call sysroot,$(1)) -B$(call sysroot,$(1))/usr/lib64 \
	$(addprefix -L,$(call sysroot,$(1))/usr/lib64 $(call library_folders,$(1)))
STATIC_LIBRARIES := $(patsubst %,-l:lib%.a,sqlite3 yajl_s csv z ncursesw tinfo supc++) \
	-lm -ldl -pthread

# After `make demo` without root.
ifneq ($(call library_root,$(NATIVE)),)
CPPFLAGS += -isystem $(call library_root,$(NATIVE))/usr/include
LIBRARIES := $(addprefix -L,$(call library_folders,$(NATIVE))) $(STATIC_LIBRARIES)
endif

WHEEL_TARGETS := $(ARCHITECTURES:%=wheel-%)
.PHONY: wheel $(WHEEL_TARGETS) portable-files local-wheel
wheel:
	-@sh install-packages.sh build wheel
	@$(MAKE) -s $(ALL_CORES) $(WHEEL_TARGETS)

$(WHEEL_TARGETS): wheel-%: $(GLIBC).ok $(WHEEL_TOOLS).ok | $(CUDA_HEADERS)
	@PYTHONPATH=$(WHEEL_TOOLS) $(MAKE) -s portable-files ARCHITECTURE=$* BUILD=$(BUILD)/wheel-$* \
		DIST=$(DIST) $(call cross_settings,$*) LIBRARY_ROOT=$(call library_root,$*) \
		LDFLAGS='$(call portable_ldflags,$*)' LIBRARIES='$(STATIC_LIBRARIES)'

wheel-$(NATIVE): all
$(foreach name,$(call foreign,$(ARCHITECTURES)),$(eval wheel-$(name): $(BUILD)/$(name)/root.ok))

$(BUILD)/%/root.ok: cli/package/debian-libraries.sh
	@sh $< $(call debian_name,$*) $(@D)/root
	@touch $@

$(GLIBC).ok:
	@$(CONDA_CREATE) $(GLIBC) --no-deps sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28
	@touch $@

$(WHEEL_TOOLS).ok:
	@$(PIP_INSTALL) $(WHEEL_TOOLS) wheel auditwheel
	@touch $@

TREE := $(BUILD)/tree/$(RELEASE)
UNPACKED := $(BUILD)/unpacked
WHEEL_DATA := $(UNPACKED)/$(DISTRIBUTION)-$(VERSION).data
WHEEL_INFO := $(UNPACKED)/$(DISTRIBUTION)-$(VERSION).dist-info

# Packs $(TREE) as a wheel for the platform $(1). An installer puts `scripts` in the environment's
# bin and `data` beside it, which gives the layout of `make install`.
define pack_wheel
	$(RM) -r $(UNPACKED)
	mkdir -p $(WHEEL_DATA)/data $(WHEEL_INFO) $(DIST)
	cp -r $(TREE)/bin $(WHEEL_DATA)/scripts
	cp -r $(TREE)/lib $(TREE)/share $(WHEEL_DATA)/data
	sed -e 's/@DISTRIBUTION@/$(DISTRIBUTION)/' -e 's/@VERSION@/$(VERSION)/' \
		cli/package/wheel-metadata.in | cat - README.md > $(WHEEL_INFO)/METADATA
	printf 'Wheel-Version: 1.0\nGenerator: make\nRoot-Is-Purelib: false\nTag: py3-none-%s\n' $(1) \
		> $(WHEEL_INFO)/WHEEL
	$(PYTHON) -m wheel pack --dest-dir $(DIST) $(UNPACKED)
endef

# Runs with the settings that wheel-% gives it. The terminfo entry is for systems that have none.
portable-files:
	$(if $(HAVE_CUPTI),,$(error a wheel must be able to record, so CUDA_INCLUDE cannot be empty))
	$(RM) -r $(TREE)
	$(MAKE) install PREFIX=$(TREE) DESTDIR=
	install -D -m 644 -t $(TREE)/lib/memprof/terminfo/x /lib/terminfo/x/xterm-256color
	mkdir -p $(TREE)/share/doc/memprof
	sh cli/package/notices.sh '$(LIBRARY_ROOT)' > $(TREE)/share/doc/memprof/NOTICES
	$(call pack_wheel,manylinux_2_28_$(ARCHITECTURE))
	$(TAR) --file $(DIST)/$(RELEASE)-linux-$(ARCHITECTURE).tar.gz -C $(dir $(TREE)) $(RELEASE)

# What pip builds from source: it uses this system's libraries, and is for this system only.
local-wheel:
	$(MAKE) $(ALL_CORES) install PREFIX=$(TREE) DESTDIR=
	$(call pack_wheel,linux_$(NATIVE))
