# The benchmark, and the bundle that takes it and the tests to another machine.
BUNDLE := $(BUILD)/lop2-gpu-bundle
BUNDLE_ARCH_FLAGS ?= $(if $(filter x86_64,$(shell uname -m)),-march=x86-64-v3)

.PHONY: bench test-gpu-bundle
bench:
	$(call require,$(PYTHON))
	$(PYTHON) bench/run.py --build $(BUILD) $(if $(PEER_BIN),--peers $(call quote,$(PEER_BIN))) $(BENCH_ARGS)

$(BUILD)/bin/memory_floor: bench/memory_floor.cpp $(COMPILER)
	@mkdir -p $(@D)
	$(CXX) $(ALL_CXXFLAGS) $(LDFLAGS) $< -pthread -ldl -o $@

# It exports its stand-in for ParMETIS's entry point, which times that library.
$(BUILD)/bin/setup_mpi_seq: $(addprefix $(OBJ)/,mpi_seq/bench/setup.o mpi_seq/c-apps/common/ranks.o seq/c-apps/airfoil/make_mesh.o \
  seq/c-apps/airfoil/replace_file.o) | $(SHARED_LIB)
	@mkdir -p $(@D)
	$(MPICXX) $(LDFLAGS) -rdynamic $^ -L$(BUILD)/lib '-Wl,-rpath,$$ORIGIN/../lib' -llop2 -ldl -o $@

$(BUILD)/bin/operators_seq: $(OBJ)/seq/bench/operators.o | $(SHARED_LIB)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $< $(LINK_SHARED) -o $@

# The block-structured solvers' baselines, which do not link lop2.
$(BUILD)/bin/cubed_sphere_by_hand: $(addprefix $(OBJ)/,mpi_seq/bench/cubed_sphere/by_hand.o mpi_seq/c-apps/common/ranks.o \
  seq/c-apps/common/flags.o seq/c-apps/cubed_sphere/study.o)
	@mkdir -p $(@D)
	$(MPICXX) $(LDFLAGS) $^ -o $@

$(BUILD)/bin/multigrid_by_hand: $(addprefix $(OBJ)/seq/,bench/multigrid_by_hand.o c-apps/common/ranks.o c-apps/common/flags.o)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $^ -o $@

# Its ranks are threads, which only Rust can start. The options are the library's, so that is not built again.
$(BUILD)/bin/boundary_traffic: FORCE | $(SHARED_LIB)
	$(CARGO) build --release -p lop2 -p lop2-cli -p lop2-traffic --features 'lop2/allocator $(FEATURES)' $(CARGO_OPTIONS)
	@install -D $(ARTEFACTS)/boundary_traffic $@

# It has a build folder of its own, as its flags are for another processor. That machine has another HDF5, too.
PORTABLE = $(PARALLEL) BUILD=$(BUILD)/portable HDF5=no ARCH_FLAGS='$(BUNDLE_ARCH_FLAGS)' SHARE_LIBRARY=yes

test-gpu-bundle: test-tools
	$(MAKE) $(PORTABLE) prefix
	$(MAKE) -s $(PORTABLE) $$(LOP2_TEST_BUILD=$(BUILD)/portable $(PYTHON) -m pytest --collect-only -qq --list-needs \
	  --assume-gpu -m gpu | sed -n 's|^needs |$(BUILD)/portable/|p') \
	  $$($(PYTHON) bench/run.py --build $(BUILD)/portable --list-needs)
	packaging/make-bundle.sh $(BUILD)/portable $(BUNDLE) $(if $(PEER_BIN),$(call quote,$(PEER_BIN)))
