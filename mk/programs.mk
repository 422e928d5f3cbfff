# Compiles OP2 programs, for the applications and the tests. A variant's objects are in $(OBJ)/<variant>/.
SERIAL_VARIANTS := seq genseq openmp cuda hip
VARIANTS := $(SERIAL_VARIANTS) $(addprefix mpi_,$(SERIAL_VARIANTS))

is_mpi = $(filter mpi_%,$(1))
# The translator's target for a variant: nothing for seq, which runs untranslated.
translator_target = $(subst genseq,seq,$(filter-out seq,$(1:mpi_%=%)))
# The back end whose link name a variant uses.
backend = $(patsubst mpi_%seq,mpi,$(patsubst mpi_openmp,mpi,$(patsubst genseq,seq,$(1))))
cxx = $(if $(call is_mpi,$(1)),$(MPICXX),$(CXX))
cc = $(if $(call is_mpi,$(1)),$(MPICC),$(CC))
preprocessor_flags = $(CPPFLAGS) -I$(BUILD)/include$(if $(call is_mpi,$(1)), -DUSE_MPI -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)

ALL_CFLAGS = -std=c11 $(CFLAGS) $(ARCH_FLAGS) $(WARNINGS)
ALL_CXXFLAGS = -std=c++17 $(CXXFLAGS) $(ARCH_FLAGS) $(WARNINGS)
# By a path that moves with the build folder, and that LD_LIBRARY_PATH cannot override.
LINK_SHARED = -L$(BUILD)/lib '-Wl,--disable-new-dtags,-rpath,$$ORIGIN/../lib' -llop2

# Objects are rebuilt when the compiler or its flags change.
COMPILER := $(OBJ)/compiler
$(COMPILER): FORCE
	$(call require,$(CXX))
	$(call record,$(CC) $(CXX) $(MPI_INC) $(CPPFLAGS) $(CFLAGS) $(CXXFLAGS) $(ARCH_FLAGS) $(WARNINGS))

.PHONY: without-mpi without-libclang
without-mpi:
	$(error this variant needs MPI, but $(WHY_NO_MPI))
without-libclang:
	$(error this variant is translated, which needs libclang: run 'make deps', or set LIBCLANG_PATH)
lacks = $(if $(call is_mpi,$(1)),$(if $(HAVE_MPI),,without-mpi))

# The dependency files say which headers matter, so all of them need only be in place.
define compile_rules
$(OBJ)/$(1)/%.o: %.cpp $(COMPILER) | $(call lacks,$(1)) $(HEADERS)
	@mkdir -p $$(@D)
	$(call cxx,$(1)) $$(ALL_CXXFLAGS) $(call preprocessor_flags,$(1)) -MMD -MP -c $$< -o $$@
$(OBJ)/$(1)/%.o: %.c $(COMPILER) | $(call lacks,$(1)) $(HEADERS)
	@mkdir -p $$(@D)
	$(call cc,$(1)) $$(ALL_CFLAGS) $(call preprocessor_flags,$(1)) -MMD -MP -c $$< -o $$@
endef

# $(LOP2) changes with the library too, which is no reason to translate and compile everything again.
TRANSLATOR_SOURCES := $(shell find src/translator -type f)

# $(call translate,VARIANT,ARGUMENTS)
translate = $(LOP2) translate --target $(call translator_target,$(1)) $(2) -- \
  $$(ALL_CXXFLAGS) $(call preprocessor_flags,$(1)) $(if $(call is_mpi,$(1)),-I$(MPI_INC))

define translate_rules
$(OBJ)/$(1)/%.cpp: %.cpp $(TRANSLATOR_SOURCES) $(COMPILER) \
  | $(call lacks,$(1)) $(if $(HAVE_LIBCLANG),,without-libclang) $(LOP2) $(HEADERS)
	@mkdir -p $$(@D)
	$(call translate,$(1),-o $$(@D) --depfile $$@.d $$<)
	@touch $$@
$(OBJ)/$(1)/%.o: $(OBJ)/$(1)/%.cpp
	$(call cxx,$(1)) $$(ALL_CXXFLAGS) $(call preprocessor_flags,$(1)) -MMD -MP -c $$< -o $$@
endef

$(foreach variant,$(VARIANTS),\
  $(eval $(call $(if $(call translator_target,$(variant)),translate_rules,compile_rules),$(variant))))

.PRECIOUS: $(foreach variant,$(VARIANTS),$(OBJ)/$(variant)/%.o $(OBJ)/$(variant)/%.cpp)

DEPENDENCY_FILES := $(shell find $(OBJ) -name '*.d' 2>/dev/null)
$(DEPENDENCY_FILES): ;
include $(DEPENDENCY_FILES)
