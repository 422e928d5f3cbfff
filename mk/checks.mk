# Tests and lints.
PYTEST = LOP2_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest
# $(call find_needs,ARGUMENTS): commands that set the shell's `needs` to the files which those cases need.
find_needs = listing=$$($(PYTEST) --collect-only -qq --list-needs $(1)) || { echo "$$listing"; exit 1; }; \
  needs=$$(echo "$$listing" | sed -n 's|^needs |$(BUILD)/|p')

.PHONY: test test-long test-mpich test-rust test-ffi lint test-tools
test-tools:
	$(call require,$(CARGO))
	$(call require,$(CXX))
	$(call require,$(PYTHON))
ifeq ($(LOP2_HAVE_LIBCLANG),)
	$(error the translator's tests need libclang: run 'make deps', or set LIBCLANG_PATH)
endif

test-rust: test-tools
	$(CARGO) test --workspace --features '$(FEATURES)' $(CARGO_OPTIONS)

test-ffi: test-tools
	$(MAKE) -s $(PARALLEL) prefix
	@$(call find_needs,$(TEST_ARGS)); $(MAKE) -s $(PARALLEL) $$needs
	$(PYTEST) $(TEST_ARGS)

test: test-rust
	$(MAKE) test-ffi

test-long: test-tools
	$(CARGO) test --workspace --features '$(FEATURES)' $(CARGO_OPTIONS) -- --include-ignored
	$(MAKE) test-ffi TEST_ARGS=$(call quote,--long $(TEST_ARGS))
	$(MAKE) fuzz FUZZ_SECONDS=20
	$(MAKE) test-mpich

# The cases that run on ranks, with a second MPI. The installation's cases use the default one.
MPICH_CC ?= mpicc.mpich
test-mpich:
	@command -v $(MPICH_CC) >/dev/null || { echo "$(MPICH_CC) is missing: run 'mk/deps.sh libmpich-dev mpich'" >&2; exit 1; }
	$(MAKE) test-ffi BUILD=$(BUILD)/mpich MPICC=$(MPICH_CC) TEST_ARGS=$(call quote,-m mpi $(TEST_ARGS))

RUFF ?= ruff
MYPY ?= mypy

# Clippy sees the code with no feature, with each alone, and with all that this machine has.
lint:
	$(CARGO) fmt --all --check
	for features in '' $(FEATURES) $(if $(word 2,$(FEATURES)),'$(FEATURES)'); do \
	  $(CARGO) clippy --workspace --all-targets --features "$$features" $(CARGO_OPTIONS) -- -D warnings || exit; \
	done
	$(CARGO) run -p lop2-headers $(CARGO_OPTIONS) -- --check
	$(CARGO) run -p lop2-imports $(CARGO_OPTIONS)
	$(RUFF) check
	$(RUFF) format --check
	$(MYPY) ffi-tests
	$(MYPY) bench
