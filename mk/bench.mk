# The benchmark, and the bundle that takes it and the tests to another machine.
BUNDLE := $(BUILD)/lop2-gpu-bundle
BUNDLE_ARCH_FLAGS ?= $(if $(filter x86_64,$(shell uname -m)),-march=x86-64-v3)

.PHONY: bench test-gpu-bundle
bench:
	$(call require,$(PYTHON))
	$(PYTHON) bench/run.py --build $(BUILD) $(if $(PEER_BIN),--peers $(call quote,$(PEER_BIN))) $(BENCH_ARGS)

# Its ranks are threads, which only Rust can start. The options are the library's, so that is not built again.
TRAFFIC := $(BUILD)/bin/boundary_traffic
$(TRAFFIC): FORCE | $(SHARED_LIB)
	$(CARGO_BUILD) -p lop2-traffic
	@install -D $(ARTEFACTS)/boundary_traffic $@

# It has a build folder of its own, as its flags are for another processor. That machine has another HDF5, too.
PORTABLE = $(PARALLEL) BUILD=$(BUILD)/portable HDF5=no ARCH_FLAGS='$(BUNDLE_ARCH_FLAGS)' SHARE_LIBRARY=yes

test-gpu-bundle: test-tools
	$(MAKE) $(PORTABLE) prefix
	$(MAKE) -s $(PORTABLE) $$(LOP2_TEST_BUILD=$(BUILD)/portable $(PYTHON) -m pytest --collect-only -qq --list-needs \
	  --assume-gpu -m gpu | sed -n 's|^needs |$(BUILD)/portable/|p') \
	  $$($(PYTHON) bench/run.py --build $(BUILD)/portable --list-needs)
	packaging/make-bundle.sh $(BUILD)/portable $(BUNDLE) $(if $(PEER_BIN),$(call quote,$(PEER_BIN)))
