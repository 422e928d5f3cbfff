# The programs that the tests run. ffi-tests/NAME.cpp or NAME.c is $(BUILD)/test/NAME_VARIANT. They link the shared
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

# ffi-tests/fortran_paths calls no MPI itself, and its BLAS is one that the translator never sees.
PATHS_SOURCES := ffi-tests/support/checks.f90 $(sort $(wildcard ffi-tests/fortran_paths/?_*.f90)) ffi-tests/fortran_paths/main.f90
$(OBJ)/test/blas.o: ffi-tests/fortran_paths/blas.f90 $(FORTRAN_COMPILER)
	@mkdir -p $(@D)
	$(FC) -c $< -o $@
# $(1) plain or translated, $(2) variant. Without fused multiply-adds, the two agree bit for bit.
define fortran_paths_rules
$(call fortran_rules,fortran_paths,$(2),$(PATHS_SOURCES))
$(call fortran_object,fortran_paths,$(2)): private ALL_FFLAGS = $(TEST_OPTIMISATION)
$(call fortran_object,fortran_paths,$(2)): private ALL_CXXFLAGS += $(TEST_OPTIMISATION) -ffp-contract=off
$(BUILD)/test/fortran_paths_mpi_$(1): $(BUILD)/lib/lop2_use_mpi.o
$(BUILD)/test/fortran_paths_$(1) $(BUILD)/test/fortran_paths_mpi_$(1): $(call fortran_object,fortran_paths,$(2)) \
  $(OBJ)/test/blas.o $(FORTRAN_LIB) | $(SHARED_LIB)
	@mkdir -p $$(@D)
	$(FC) $$(LDFLAGS) $$^ $$(LINK_SHARED) -lstdc++ -o $$@
endef
$(eval $(call fortran_paths_rules,plain,seq))
$(eval $(call fortran_paths_rules,translated,cuda))

# The rest are each built in a way of their own, without optimisation and for any processor.
TEST_CXX = $(CXX) -std=c++17 $(WARNINGS) -I$(BUILD)/include
TEST_FOLDER = $(OBJ)/test/$(@F)
TO_COMPILE := $(HEADERS) $(COMPILER) | $(SHARED_LIB) $(BUILD)/test
TO_TRANSLATE := $(TRANSLATOR_SOURCES) $(TO_COMPILE) $(LOP2)
# $(call translate_test,ARGUMENTS). What the translator says is kept beside the program, for its test to read.
translate_test = $(LOP2) translate -o $(TEST_FOLDER) $(1) 2>$(basename $@).notes || { cat $(basename $@).notes; false; }

$(BUILD)/test:
	@mkdir -p $@

$(BUILD)/test/%_generic: ffi-tests/%.c $(wildcard ffi-tests/*.h) $(TO_COMPILE)
	$(CC) -I$(BUILD)/include $< $(LINK_SHARED) -lm -o $@
$(BUILD)/test/%_generic: ffi-tests/%.cpp $(wildcard ffi-tests/*.h ffi-tests/support/*.h) $(TO_COMPILE)
	$(TEST_CXX) $< $(LINK_SHARED) -o $@

$(BUILD)/test/faults.so: ffi-tests/files/faults.c $(TO_COMPILE)
	$(CC) $(WARNINGS) -shared -fPIC -pthread $< -o $@

$(BUILD)/test/make_hdf5_files: ffi-tests/hdf5/make_files.cpp ffi-tests/hdf5/ring.h $(TO_COMPILE)
	$(CXX) -std=c++17 $< $(wordlist 2,99,$(or $(HDF5_SERIAL),$(HDF5_PARALLEL))) -o $@

$(BUILD)/test/masks.o: ffi-tests/guards/masks.cpp $(TO_TRANSLATE)
	$(call translate_test,$<)
	$(TEST_CXX) -pthread -c $(TEST_FOLDER)/masks.cpp -o $@

$(BUILD)/test/calls_across: $(wildcard ffi-tests/calls_across/*) $(TO_TRANSLATE)
	$(call translate_test,$(<D)/main.cpp $(<D)/kernels.cpp)
	$(TEST_CXX) $(TEST_FOLDER)/main.cpp $(TEST_FOLDER)/kernels.cpp $(<D)/unread.cpp $(LINK_SHARED) -o $@

$(BUILD)/test/looking_plugin.so: ffi-tests/looking/plugin.cpp $(TO_COMPILE)
	$(TEST_CXX) -shared -fPIC $< $(LINK_SHARED) -o $@
$(addprefix $(BUILD)/test/looking_,0 1 2): $(BUILD)/test/looking_%: ffi-tests/looking/main.cpp $(TO_TRANSLATE)
	$(call translate_test,-DLOOKS=$* $<)
	$(TEST_CXX) -DLOOKS=$* $(TEST_FOLDER)/main.cpp $(LINK_SHARED) -ldl -o $@

# The notes are those for a GPU. Without MPI the program is then translated for CPUs, so that only LOP2_TARGET has it
# note its heap blocks.
TABLES := ffi-tests/tables/main.cpp ffi-tests/tables/tables.cpp
TABLES_HEADERS := ffi-tests/tables/tables.h $(wildcard ffi-tests/support/*.h)
$(BUILD)/test/blas: private LDLIBS += -lblas
$(BUILD)/test/blas: ffi-tests/tables/blas.cpp
$(BUILD)/test/tables: $(TABLES)
$(BUILD)/test/tables $(BUILD)/test/blas: $(TABLES_HEADERS) $(TO_TRANSLATE)
	$(call translate_test,-t cuda $(filter ffi-tests/%.cpp,$^))
	$(LOP2) translate -o $(TEST_FOLDER) $(filter ffi-tests/%.cpp,$^)
	$(TEST_CXX) $(TEST_FOLDER)/*.cpp $(LINK_SHARED) $(LDLIBS) -o $@
$(BUILD)/test/tables_mpi: $(TABLES) $(TABLES_HEADERS) $(TO_TRANSLATE)
	$(call translate_test,-t cuda $(TABLES) -- -DUSE_MPI -DOMPI_SKIP_MPICXX -I$(MPI_INC))
	$(MPICXX) -std=c++17 $(WARNINGS) $(call preprocessor_flags,mpi_seq) $(TEST_FOLDER)/*.cpp $(LINK_SHARED) -o $@
