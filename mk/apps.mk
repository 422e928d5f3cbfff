# Each folder c-apps/NAME with a NAME.cpp is an application. That file has the loops, and is translated.
# Any other .cpp file there, and c-apps/common, has no loops, so the translated variants share one object of it.
# But where loops are spread over the folder, all its files are translated together, for each variant.
APPS := $(foreach name,$(notdir $(wildcard c-apps/*)),$(if $(wildcard c-apps/$(name)/$(name).cpp),$(name)))

USERS_OF_COMMON := $(basename $(notdir $(shell grep -l '"../common/' $(foreach app,$(APPS),c-apps/$(app)/$(app).cpp))))

SPREAD_APPS := $(foreach app,$(APPS),$(if $(word 2,$(shell grep -l op_par_loop c-apps/$(app)/*.cpp)),$(app)))
own_sources = $(wildcard c-apps/$(1)/$(if $(filter $(1),$(SPREAD_APPS)),*,$(1)).cpp)

define translate_together
$(OBJ)/$(2)/c-apps/$(1)/translated: $(call own_sources,$(1)) $(TRANSLATOR_SOURCES) $(COMPILER) \
  | $(call lacks,$(2)) $(if $(HAVE_LIBCLANG),,without-libclang) $(LOP2) $(HEADERS)
	@mkdir -p $$(@D)
	$(call translate,$(2),-o $$(@D) --stamp $$@ --depfile $$@.d $(call own_sources,$(1)))
$(addprefix $(OBJ)/$(2)/,$(call own_sources,$(1))): $(OBJ)/$(2)/c-apps/$(1)/translated
	@touch $$@
endef
$(foreach app,$(SPREAD_APPS),$(foreach variant,$(filter-out seq mpi_seq,$(VARIANTS)),\
  $(eval $(call translate_together,$(app),$(variant)))))

# A file that the translator has not read counts as looking at the library's arrays.
support_variant = $(if $(call translator_target,$(1)),genseq,seq)
# $(call support_objects,APP,VARIANT). Only ranks.cpp depends on MPI, and it does not include lop2's headers.
support_sources = $(filter-out $(call own_sources,$(1)) %/ranks.cpp,$(wildcard c-apps/$(1)/*.cpp c-apps/common/*.cpp))
support_objects = $(if $(filter $(1),$(USERS_OF_COMMON)),$(OBJ)/$(if $(call is_mpi,$(2)),mpi_)seq/c-apps/common/ranks.o \
  $(patsubst %.cpp,$(OBJ)/$(call support_variant,$(2))/%.o,$(call support_sources,$(1))))

# They link as users' programs do, by upstream's names, so each executable stands alone.
# The GPU bundle sets SHARE_LIBRARY, to hold one copy of the library.
app_libraries = $(if $(SHARE_LIBRARY),$(BUILD)/lib/lop2_use_$(1).o $(LINK_SHARED),-L$(BUILD)/lib -lop2_$(1))

define app_rules
.PHONY: $(1)_$(2)
$(1)_$(2): $(BUILD)/bin/$(1)_$(2)
$(BUILD)/bin/$(1)_$(2): $(call lacks,$(2)) $(patsubst %.cpp,$(OBJ)/$(2)/%.o,$(call own_sources,$(1))) \
  $(call support_objects,$(1),$(2)) $(STATIC_LIB) $(LINK_NAMES) | $(SHARED_LIB)
	@mkdir -p $$(@D)
	$(call cxx,$(2)) $$(LDFLAGS) -Wl,--gc-sections $$(filter $(OBJ)/%.o,$$^) $$(call app_libraries,$(call backend,$(2))) -o $$@
endef
$(foreach app,$(APPS),$(foreach variant,$(VARIANTS),$(eval $(call app_rules,$(app),$(variant)))))

# The Fortran airfoil has the C++ one's command line and meshes.
FORTRAN_AIRFOIL := $(addprefix fortran-apps/airfoil/airfoil,_constants.F90 _kernels.F90 _io.F90 .F90)
fortran_libraries = $(if $(SHARE_LIBRARY),$(FORTRAN_LIB) $(call app_libraries,$(1)) -lstdc++,-L$(BUILD)/lib -lop2_for_$(1))

define fortran_airfoil_rules
$(call fortran_rules,airfoil_fortran,$(1),$(FORTRAN_AIRFOIL))
.PHONY: airfoil_fortran_$(1)
airfoil_fortran_$(1): $(BUILD)/bin/airfoil_fortran_$(1)
$(BUILD)/bin/airfoil_fortran_$(1): $(call lacks,$(1)) $(call fortran_object,airfoil_fortran,$(1)) \
  $(OBJ)/$(call support_variant,$(1))/fortran-apps/airfoil/io.o $(call support_objects,airfoil,$(1)) $(FORTRAN_LIB) $(STATIC_LIB) $(LINK_NAMES) \
  | $(SHARED_LIB)
	@mkdir -p $$(@D)
	$(call fc,$(1)) $$(LDFLAGS) -Wl,--gc-sections,--as-needed $$(filter $(OBJ)/%.o,$$^) \
	  $$(call fortran_libraries,$(call backend,$(1))) -o $$@
endef
$(foreach variant,$(VARIANTS),$(eval $(call fortran_airfoil_rules,$(variant))))

RUN_VARIANT := $(if $(HAVE_LIBCLANG),openmp,seq)

.PHONY: run
run:
	@$(MAKE) $(PARALLEL) airfoil_$(RUN_VARIANT)
ifeq ($(HAVE_LIBCLANG),)
	@echo "libclang is missing, so airfoil runs untranslated, on one core. 'make deps' installs it."
endif
	$(BUILD)/bin/airfoil_$(RUN_VARIANT)
