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
