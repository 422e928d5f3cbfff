# Fuzzes the parsers that are our own, one target after another. A failing input is kept as $(FUZZ)/TARGET-crash-*, -oom-*
# or -timeout-*, and `$(FUZZ)/bin/TARGET FILE` runs it again.
FUZZ_SECONDS ?= 600
FUZZ_MEGABYTES ?= 1024
FUZZ_TARGETS ?= fortran meshes profile short_texts applications
FUZZ_CXX ?= $(or $(shell command -v clang++),$(lastword $(sort $(wildcard /usr/lib/llvm-*/bin/clang++))),clang++)
FUZZ = $(BUILD)/fuzz

# What cargo-fuzz passes when there is no sanitiser, which safe Rust does not need. Stable Rust takes them.
FUZZ_RUSTFLAGS = --cfg fuzzing -Cpasses=sancov-module \
  $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
# With a target named, build scripts are compiled without those.
FUZZ_HOST = $(shell $(CARGO) -vV | sed -n 's/^host: //p')

$(FUZZ)/bin/fortran $(FUZZ)/bin/meshes $(FUZZ)/bin/profile $(FUZZ)/bin/short_texts: FORCE
	RUSTFLAGS='$(FUZZ_RUSTFLAGS)' $(CARGO) build --manifest-path fuzz/Cargo.toml --target $(FUZZ_HOST) \
	  --target-dir target/fuzz --bin $(@F)
	install -D target/fuzz/$(FUZZ_HOST)/debug/$(@F) $@

$(FUZZ)/bin/applications: fuzz/targets/applications.cpp c-apps/common/mesh_file.cpp c-apps/common/flags.cpp \
  c-apps/common/row_reader.cpp $(wildcard c-apps/common/*.h)
	@command -v $(FUZZ_CXX) >/dev/null || { echo "$(FUZZ_CXX) is missing: run 'mk/deps.sh clang libclang-rt-dev'" >&2; exit 1; }
	@mkdir -p $(@D)
	$(FUZZ_CXX) -std=c++17 -O1 -g $(WARNINGS) -fsanitize=fuzzer,address,undefined,float-cast-overflow \
	  -fno-sanitize-recover=all $(filter %.cpp,$^) -o $@

.PHONY: fuzz
fuzz: $(addprefix $(FUZZ)/bin/,$(FUZZ_TARGETS))
	fuzz/seed.sh $(FUZZ)/corpus
	for target in $(FUZZ_TARGETS); do \
	  mkdir -p $(FUZZ)/tmp && TMPDIR=$(FUZZ)/tmp $(FUZZ)/bin/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	    -rss_limit_mb=$(FUZZ_MEGABYTES) -max_len=32768 -print_final_stats=1 -artifact_prefix=$(FUZZ)/$$target- \
	    $(FUZZ)/corpus/$$target || exit; \
	done
