# The programs that the tests run. ffi-tests/NAME.cpp or NAME.c is $(BUILD)/test/NAME_VARIANT. Less optimisation compiles
# them sooner.
TEST_OPTIMISATION ?= -O1
$(OBJ)/test/%: private override CXXFLAGS += $(TEST_OPTIMISATION)
$(OBJ)/test/%: private override FFLAGS += $(TEST_OPTIMISATION) -Wno-compare-reals -Wno-function-elimination

# For the rules that are not c_app's or f_app's.
TO_COMPILE := $(wildcard $(BUILD)/include/*.h $(BUILD)/include/lop2/*.h) $(OBJ)/compilers
TO_TRANSLATE := $(lop2_translator) $(TO_COMPILE)
TEST_HEADERS := $(wildcard ffi-tests/*.h ffi-tests/support/*.h)

$(BUILD)/test/%: private lop2_libraries = $(LINK_SHARED)
$(foreach source,$(wildcard ffi-tests/*.cpp),$(call c_app,test/$(basename $(notdir $(source))),$(source)))

$(BUILD)/test/%_seq: ffi-tests/%.c $(TEST_HEADERS) $(TO_COMPILE)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(OP2_INC) $(LDFLAGS) $< $(LINK_SHARED) -lm -o $@
$(BUILD)/test/%_mpi_seq: ffi-tests/%.c $(TEST_HEADERS) $(TO_COMPILE) | $(call lop2_needs,mpi_seq)
	$(MPICC) -DUSE_MPI $(CPPFLAGS) $(CFLAGS) $(OP2_INC) $(LDFLAGS) $< $(LINK_SHARED) -lm -o $@

# ffi-tests/fortran/NAME is a Fortran source, or a folder of them. The program is $(BUILD)/test/fortran_NAME_VARIANT.
$(BUILD)/test/fortran_%: private lop2_libraries = $(shared_libraries)
$(BUILD)/test/fortran_%: private override LDFLAGS += -Wl,--gc-sections,--as-needed
# The shared module comes first, then the sources by name, and main.* last.
in_module_order = ffi-tests/support/checks.f90 $(filter-out $(2)/main.%,$(sort $(1))) $(filter $(2)/main.%,$(1))
# $(1) the program, $(2) its file or folder.
define fortran_test
$(call f_app,$(1),$(call in_module_order,$(filter-out %.inc,$(or $(wildcard $(2)/*),$(2))),$(2)))
$(OBJ)/$(1)/mpi_%: private override FFLAGS += -DUSE_MPI
$(foreach variant,seq mpi_seq,$(call lop2_fortran_objects,$(variant))): $(wildcard $(2)/*.inc)
endef
$(foreach test,$(wildcard ffi-tests/fortran/*),$(eval $(call fortran_test,test/fortran_$(basename $(notdir $(test))),$(test))))

# ffi-tests/fortran_paths calls no MPI itself, and its BLAS is one that the translator never sees. Without fused
# multiply-adds, its plain and translated programs agree bit for bit.
$(call f_app,test/fortran_paths,$(call in_module_order,$(wildcard ffi-tests/fortran_paths/?_*.f90),) ffi-tests/fortran_paths/main.f90)
$(OBJ)/test/fortran_paths/%: private override FFLAGS := $(TEST_OPTIMISATION)
$(OBJ)/test/fortran_paths/%: private override CXXFLAGS += -ffp-contract=off
$(OBJ)/blas.o: ffi-tests/fortran_paths/blas.f90
	$(FC) -c $< -o $@
PATHS := $(BUILD)/test/fortran_paths
$(PATHS)_plain $(PATHS)_mpi_plain: $(call lop2_fortran_objects,seq)
$(PATHS)_translated $(PATHS)_mpi_translated: $(call lop2_fortran_objects,cuda)
$(PATHS)_mpi_plain $(PATHS)_mpi_translated: $(BUILD)/lib/lop2_use_mpi.o
$(addprefix $(PATHS)_,plain mpi_plain translated mpi_translated): $(OBJ)/blas.o
	$(FC) $(LDFLAGS) $^ -llop2_fortran $(LINK_SHARED) -lstdc++ -o $@

# The rest are each built in a way of their own, without optimisation and for any processor.
TEST_CXX = $(CXX) -std=c++17 $(WARNINGS) $(OP2_INC)
TEST_FOLDER = $(OBJ)/test/$(@F)
# $(call translate_test,ARGUMENTS). What the translator says is kept beside the program, for its test to read.
translate_test = $(LOP2) translate -o $(TEST_FOLDER) $(1) 2>$(basename $@).notes || { cat $(basename $@).notes; false; }

$(BUILD)/test/%_generic: ffi-tests/%.c $(TEST_HEADERS) $(TO_COMPILE)
	$(CC) $(OP2_INC) $< $(LINK_SHARED) -lm -o $@
$(BUILD)/test/%_generic: ffi-tests/%.cpp $(TEST_HEADERS) $(TO_COMPILE)
	$(TEST_CXX) $< $(LINK_SHARED) -o $@

$(BUILD)/test/faults.so: ffi-tests/files/faults.c $(TO_COMPILE)
	$(CC) $(WARNINGS) -shared -fPIC -pthread $< -o $@

$(BUILD)/test/make_hdf5_files: ffi-tests/hdf5/make_files.cpp ffi-tests/hdf5/ring.h $(TO_COMPILE)
	$(CXX) -std=c++17 $< $(HDF5_SEQ_INC) $(HDF5_SEQ_LIB) -o $@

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
	$(MPICXX) -std=c++17 $(WARNINGS) $(OP2_INC) -DUSE_MPI -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(TEST_FOLDER)/*.cpp $(LINK_SHARED) -o $@

# Each load of main.cpp calls recorder.cpp.
STORAGE_ORDER := ffi-tests/storage_order
INSTRUMENT := -fsanitize=kernel-address --param=asan-instrumentation-with-call-threshold=0
# $(call link_recorded,SOURCE). It exports the recorder to the emulated device's kernels.
link_recorded = $(TEST_CXX) $(TEST_OPTIMISATION) $(INSTRUMENT) -c $(1) -o $(OBJ)/$(@F).o && \
  $(TEST_CXX) -rdynamic $(OBJ)/$(@F).o $(STORAGE_ORDER)/recorder.cpp $(LINK_SHARED) -o $@
$(BUILD)/test/storage_order_plain: $(wildcard $(STORAGE_ORDER)/*) $(TO_COMPILE)
	$(call link_recorded,$(STORAGE_ORDER)/main.cpp)
$(BUILD)/test/storage_order_translated: $(wildcard $(STORAGE_ORDER)/*) $(TO_TRANSLATE)
	$(call translate_test,$(STORAGE_ORDER)/main.cpp)
	$(call link_recorded,$(TEST_FOLDER)/main.cpp)
