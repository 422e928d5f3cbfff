# The benchmark's own programs.
$(call c_app,bin/operators,bench/operators.cpp)
$(call c_app,bin/setup,bench/setup.cpp)
$(call link_with,$(BUILD)/bin/setup_mpi_seq,$(call support_objects,mpi_seq,%/make_mesh.cpp %/replace_file.cpp))
$(BUILD)/bin/operators_seq $(BUILD)/bin/setup_mpi_seq: private lop2_libraries = $(LINK_SHARED) -ldl
# It exports its stand-in for ParMETIS's entry point, which times that library.
$(BUILD)/bin/setup_mpi_seq: private override LDFLAGS += -rdynamic

# These do not link lop2.
$(call c_app,plain,bench/memory_floor.cpp bench/multigrid_by_hand.cpp bench/cubed_sphere/by_hand.cpp)
$(BUILD)/bin/memory_floor: $(call objects,plain,seq,bench/memory_floor.cpp)
	$(CXX) $(LDFLAGS) $^ -pthread -ldl -o $@
$(BUILD)/bin/multigrid_by_hand: $(call objects,plain,seq,bench/multigrid_by_hand.cpp) $(call support_objects,seq,%/flags.cpp)
	$(CXX) $(LDFLAGS) $^ -o $@
$(BUILD)/bin/cubed_sphere_by_hand: $(call objects,plain,mpi_seq,bench/cubed_sphere/by_hand.cpp) \
  $(call support_objects,mpi_seq,%/flags.cpp %/study.cpp)
	$(MPICXX) $(LDFLAGS) $^ -o $@
