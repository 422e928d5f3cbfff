# The benchmark.
.PHONY: bench
bench:
	$(call require,$(PYTHON))
	$(PYTHON) bench/run.py $(BENCH_ARGS) --build $(BUILD) $(if $(PEER_BIN),--peers $(call quote,$(PEER_BIN)))

# Its ranks are threads, which only Rust can start. The options are the library's, so that is not built again.
TRAFFIC := $(BUILD)/bin/boundary_traffic
$(TRAFFIC): FORCE | $(SHARED_LIB)
	$(CARGO_BUILD) -p lop2-traffic
	@install -D $(ARTEFACTS)/boundary_traffic $@
