# Tests and lints.
RUN_TESTS = $(PYTHON) ffi-tests/run.py --build $(BUILD)

.PHONY: test test-long test-mpich test-rust lint test-tools
test-tools:
	$(call require,$(CARGO))
	$(call require,$(CXX))
	$(call require,$(PYTHON))
ifeq ($(HAVE_LIBCLANG),)
	$(error the translator's tests need libclang: run 'make deps', or set LIBCLANG_PATH)
endif

test-rust: test-tools
	$(CARGO) test --workspace --features '$(FEATURES)' $(CARGO_OPTIONS)

test: test-rust
	$(RUN_TESTS) $(TEST_ARGS)

test-long: test-tools
	$(CARGO) test --workspace --features '$(FEATURES)' $(CARGO_OPTIONS) -- --include-ignored
	$(RUN_TESTS) --long $(TEST_ARGS)
	$(MAKE) fuzz FUZZ_SECONDS=20
	$(MAKE) test-mpich

# The cases that run on ranks, with a second MPI. The installation's cases use the default one.
MPICH_CC ?= mpicc.mpich
test-mpich: test-tools
	@command -v $(MPICH_CC) >/dev/null || { echo "$(MPICH_CC) is missing: run 'mk/deps.sh libmpich-dev mpich'" >&2; exit 1; }
	MAKEFLAGS='MPICC=$(MPICH_CC)' $(PYTHON) ffi-tests/run.py --build $(BUILD)/mpich $(or $(TEST_ARGS),'/np[0-9]')

# The runner asks for the programs that its cases need, as $(BUILD)/test/NAME_VARIANT. They link the shared
# library, so a change to it relinks none. Less optimisation compiles them sooner.
TEST_OPTIMISATION ?= -O1
define test_program_rules
$(OBJ)/$(1)/ffi-tests/%.o: private ALL_CXXFLAGS += $(TEST_OPTIMISATION)
$(BUILD)/test/%_$(1): $(OBJ)/$(1)/ffi-tests/%.o | $(SHARED_LIB)
	@mkdir -p $$(@D)
	$(call cxx,$(1)) $$(LDFLAGS) $$< $$(LINK_SHARED) -o $$@
endef
$(foreach variant,$(VARIANTS),$(eval $(call test_program_rules,$(variant))))

# ffi-tests/fortran/NAME is a Fortran source, or a folder of them that may have C files too. The program is
# $(BUILD)/test/fortran_NAME_VARIANT. The shared module comes first, then the sources by name, and main.* last.
FORTRAN_TESTS := $(wildcard ffi-tests/fortran/*)
in_module_order = ffi-tests/support/checks.f90 $(filter-out $(2)/main.%,$(sort $(1))) $(filter $(2)/main.%,$(1))
# $(1) program, $(2) variant, $(3) its file or folder, $(4) all its files.
define fortran_test_rules
$(call fortran_rules,$(1),$(2),$(call in_module_order,$(filter $(FORTRAN_PATTERNS),$(4)),$(3)),$(4))
$(call fortran_object,$(1),$(2)): private ALL_FFLAGS += $(TEST_OPTIMISATION) -Wno-compare-reals -Wno-function-elimination
$(call fortran_object,$(1),$(2)): private ALL_CXXFLAGS += $(TEST_OPTIMISATION)
$(BUILD)/test/$(1)_$(2): $(call fortran_object,$(1),$(2)) $(patsubst %.c,$(OBJ)/seq/%.o,$(filter %.c,$(4))) \
  $(BUILD)/lib/lop2_use_$(call backend,$(2)).o $(FORTRAN_LIB) | $(SHARED_LIB)
	@mkdir -p $$(@D)
	$(call fc,$(2)) $$(LDFLAGS) -Wl,--gc-sections,--as-needed $$^ $$(LINK_SHARED) -lstdc++ -o $$@
endef
$(foreach test,$(FORTRAN_TESTS),$(foreach variant,seq genseq mpi_seq mpi_genseq,$(eval \
  $(call fortran_test_rules,fortran_$(basename $(notdir $(test))),$(variant),$(test),$(or $(wildcard $(test)/*),$(test))))))

RUFF ?= ruff
MYPY ?= mypy

# Clippy sees the code with no feature, with each alone, and with all that this machine has.
lint:
	$(CARGO) fmt --all --check
	for features in '' $(FEATURES) $(if $(word 2,$(FEATURES)),'$(FEATURES)'); do \
	  $(CARGO) clippy --workspace --all-targets --features "$$features" $(CARGO_OPTIONS) -- -D warnings || exit; \
	done
	$(CARGO) run -p lop2-headers $(CARGO_OPTIONS) -- --check
	$(RUFF) check
	$(RUFF) format --check
	$(MYPY) ffi-tests
	$(MYPY) bench
	$(MYPY) fortran-bindings
