# The applications. They link by upstream's names, so each executable stands alone.
$(BUILD)/bin/%: private override LDFLAGS += -Wl,--gc-sections,--as-needed
# The GPU bundle sets this, to hold one copy of the library.
ifdef SHARE_LIBRARY
  lop2_libraries = $(shared_libraries)
endif

SOLVERS := airfoil cubed_sphere dg euler multigrid poisson shallow
WITH_LOOPS := $(shell grep -l op_par_loop c-apps/*/*.cpp) c-apps/dg/element.cpp

# Files without loops are compiled once for all programs, or twice: as they are, and translated, since a file that the
# translator has not read counts as looking at the library's arrays. RANKS alone depends on MPI, and not on lop2.
RANKS := c-apps/common/ranks.cpp
SUPPORT := $(filter-out $(WITH_LOOPS) $(RANKS),$(wildcard c-apps/*/*.cpp fortran-apps/*/*.cpp))
$(call c_app,support,$(SUPPORT))
$(call c_app,ranks,$(RANKS))
ranks_object = $(call objects,ranks,$(if $(call lop2_is_mpi,$(1)),mpi_)seq,$(RANKS))
# $(call support_objects,VARIANT,PATTERNS)
support_objects = $(call objects,support,$(if $(call lop2_target,$(1)),gen)seq,$(filter $(2),$(SUPPORT))) $(ranks_object)
# $(call supported_by,APP,FOLDERS)
supported_by = $(foreach variant,$(VARIANTS),\
  $(call link_with,$(BUILD)/bin/$(1)_$(variant),$(call support_objects,$(variant),c-apps/common/% $(addsuffix /%,$(2)))))

$(foreach app,$(SOLVERS) heat three_blocks,$(call c_app,bin/$(app),$(filter c-apps/$(app)/%,$(WITH_LOOPS))))
$(foreach app,$(SOLVERS),$(call supported_by,$(app),c-apps/$(app)))

# The Fortran airfoil has the C++ one's command line and meshes.
$(call f_app,bin/airfoil_fortran,$(addprefix fortran-apps/airfoil/airfoil,_constants.F90 _kernels.F90 _io.F90 .F90))
$(call supported_by,airfoil_fortran,c-apps/airfoil fortran-apps/airfoil)
