# PyTorch for the tests of tests/torch. `make test` uses that of PYTHON, and otherwise fetches one
# into the build folder. `make test FETCH_TORCH=` skips those tests instead.
FETCH_TORCH ?= yes
TORCH := $(abspath $(BUILD))/torch
# For tests/trial, which runs on the newest torch only.
TRIAL_PACKAGES := transformers accelerate
OLDER_TORCHES := 2.4 2.8
TORCH_PACKAGES_2.4 := python=3.10 pytorch-cpu=2.4
TORCH_PACKAGES_2.8 := python=3.12 pytorch-cpu=2.8
TORCH_PACKAGES_newest := python=3.12 pytorch-cpu=2.13 $(TRIAL_PACKAGES)

NEEDS_TORCH = $(and $(FETCH_TORCH),$(PYTHON_TESTS),$(shell $(PYTHON) -c \
	'import importlib.util as util; print("" if util.find_spec("torch") else "yes")'))

define create_torch_environment
	$(CONDA_CREATE) $(basename $@) $(TORCH_PACKAGES_$(patsubst $(TORCH)-%.ok,%,$@)) numpy setuptools
endef

# conda-forge has a build for the CPU alone. PyPI's runs on a CPU too, but brings CUDA with it.
$(TORCH)-newest.ok:
	@echo "Fetching PyTorch for its tests, $(if $(CONDA),for the CPU,several GB with pip);" \
		"make test FETCH_TORCH= skips them instead" >&2
	@$(if $(CONDA),$(create_torch_environment),$(PYTHON) -m venv $(basename $@) \
		&& $(basename $@)/bin/pip install --quiet torch numpy setuptools $(TRIAL_PACKAGES))
	@$(basename $@)/bin/python -c 'import torch' && touch $@

$(OLDER_TORCHES:%=$(TORCH)-%.ok):
	@$(create_torch_environment)
	@$(basename $@)/bin/python -c 'import torch' && touch $@

.PHONY: torch-versions test-torch-versions $(OLDER_TORCHES:%=test-torch-%)
torch-versions: $(patsubst %,$(TORCH)-%.ok,newest $(OLDER_TORCHES))

test-torch-versions:
	@$(MAKE) -s -k $(ALL_CORES) --output-sync $(OLDER_TORCHES:%=test-torch-%)

$(OLDER_TORCHES:%=test-torch-%): test-torch-%: $(TORCH)-%.ok all
	@echo "torch $*:" && MEMPROF=$(abspath $(BUILD)/memprof) PYTHON=$(TORCH)-$*/bin/python \
		sh tests/run.sh tests/torch
