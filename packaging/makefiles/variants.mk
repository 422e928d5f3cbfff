# What c_app.mk and f_app.mk share: a program's variants, and the targets all and clean. They set BASE_VARIANTS first.
ifndef lop2_distinct
TRANSLATOR ?= $(LOP2_PREFIX)/bin/lop2 translate

.PHONY: all clean generate lop2-clean lop2-without-mpi
clean: lop2-clean
lop2-clean:
	$(RM) $(lop2_programs)
	$(RM) -r $(lop2_folders)
	@rmdir generated 2>/dev/null || true
lop2-without-mpi:
	$(error this variant needs MPI, but the lop2 in $(LOP2_PREFIX) was built without it: $(LOP2_WHY_NO_MPI))

lop2_is_mpi = $(filter mpi_%,$(1))
lop2_needs = $(if $(call lop2_is_mpi,$(1)),$(if $(HAVE_MPI_C),,lop2-without-mpi))
# The translator's target for a variant: nothing for seq, which runs untranslated.
lop2_target = $(subst genseq,seq,$(filter-out seq,$(1:mpi_%=%)))
lop2_library = $(if $(call lop2_is_mpi,$(1)),MPI$(if $(filter %cuda,$(1)),_CUDA)$(if $(filter %hip,$(1)),_HIP),$(if \
  $(filter cuda,$(1)),CUDA,$(if $(filter hip,$(1)),HIP,$(if $(filter openmp,$(1)),OPENMP,SEQ))))
# c_seq, c_cuda and c_hip are other names for genseq, cuda and hip.
lop2_distinct = $(sort $(subst c_,,$(subst c_seq,genseq,$(1))))
endif

VARIANT_FILTER ?= %
ALL_VARIANTS := $(BASE_VARIANTS) $(addprefix mpi_,$(BASE_VARIANTS))

lop2_binaries := $(filter %.o %.a %.so,$(APP_SRC))
lop2_sources := $(filter-out $(lop2_binaries),$(APP_SRC))
lop2_translator_flags := $(APP_EXTRA_TRANSLATOR_FLAGS)
lop2_programs := $(lop2_programs) $(addprefix $(APP_NAME)_,$(ALL_VARIANTS))
lop2_folder := $(or $(APP_GENERATED_DIR),generated/$(APP_NAME))
lop2_folders := $(lop2_folders) $(lop2_folder)

BUILDABLE_VARIANTS := $(filter-out $(VARIANT_FILTER_OUT) $(if $(HAVE_MPI_C),,mpi_%) \
  $(if $(filter true,$(HAVE_CUDA)),,%cuda) $(if $(filter true,$(HAVE_HIP)),,%hip),$(filter $(VARIANT_FILTER),$(ALL_VARIANTS)))
ifeq ($(OP2_LIBS_WITH_HDF5):$(HAVE_HDF5_SEQ),true:)
  $(warning $(APP_NAME) needs HDF5, but the lop2 in $(LOP2_PREFIX) was built without it)
  BUILDABLE_VARIANTS :=
endif

all: $(addprefix $(APP_NAME)_,$(BUILDABLE_VARIANTS))

VARIANT_FILTER := %
VARIANT_FILTER_OUT :=
APP_GENERATED_DIR :=
