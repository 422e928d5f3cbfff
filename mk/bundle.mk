# The bundle that takes the tests and the benchmark to another machine. TEST_ARGS and BENCH_ARGS can narrow what it holds.
BUNDLE := $(BUILD)/lop2-gpu-bundle
BUNDLE_ARCH_FLAGS ?= $(if $(filter x86_64,$(shell uname -m)),-march=x86-64-v3)

.PHONY: test-gpu-bundle bundled-programs
# It has a build folder of its own, as its flags are for another processor.
test-gpu-bundle: test-tools
	$(MAKE) -s $(PARALLEL) bundled-programs BUILD=$(BUILD)/portable ARCH_FLAGS='$(BUNDLE_ARCH_FLAGS)' SHARE_LIBRARY=yes
	packaging/make-bundle.sh $(BUILD)/portable $(BUNDLE) $(if $(PEER_BIN),$(call quote,$(PEER_BIN)))

bundled-programs: prefix
	$(call find_needs,--assume-gpu $(TEST_ARGS)); \
	$(MAKE) $$needs $$($(PYTHON) bench/run.py $(BENCH_ARGS) --build $(BUILD) --list-needs)
