# Gives a C++ program the targets $(APP_NAME)_<variant>. Include it after common.mk, once for each program.
#
#   APP_NAME, APP_SRC             the program's name and its .cpp files
#   APP_INC                       -I and -D flags, for the translator and the compiler (default -I.)
#   APP_EXTRA_TRANSLATOR_FLAGS    more flags for `lop2 translate`
#   APP_GENERATED_DIR             for its translations and objects (default generated/$(APP_NAME))
#   VARIANT_FILTER, VARIANT_FILTER_OUT   patterns of the variants that `all` builds, and does not
#   OP2_LIBS_WITH_HDF5            true if the program calls OP2's HDF5 routines, or HDF5 itself
#
# APP_INC, APP_GENERATED_DIR and the two filters go back to their defaults after each include.
ifeq ($(and $(APP_NAME),$(APP_SRC)),)
  $(error set APP_NAME and APP_SRC before including c_app.mk)
endif

BASE_VARIANTS := seq genseq openmp cuda hip c_cuda c_hip
include $(MAKEFILES_DIR)/variants.mk

ifndef lop2_program_rules
lop2_cxx = $(if $(call lop2_is_mpi,$(1)),$$(MPICXX) -DUSE_MPI,$$(CXX))
lop2_includes = $(APP_INC) $$(OP2_INC)$(if $(filter true,$(OP2_LIBS_WITH_HDF5)), $$(HDF5_$(if $(call lop2_is_mpi,$(1)),PAR,SEQ)_INC))
lop2_openmp = $(if $(filter %openmp,$(1)),$$(OMP_CXXFLAGS))
# $(call lop2_stem,VARIANT,SOURCE): where that source's files go. Sources in different folders may share a name.
lop2_stem = $(lop2_folder)/$(1)/$(subst ../,__/,$(patsubst /%,%,$(2:./%=%)))

# $(1) variant, $(2) source, $(3) its stem. The last -std wins, so CXXFLAGS from the command line may omit it.
define lop2_source_rules
$(3).o: $(if $(call lop2_target,$(1)),$(3),$(2)) | $(call lop2_needs,$(1))
	@mkdir -p $$(@D)
	$(call lop2_cxx,$(1)) -std=c++17 $$(CPPFLAGS) $$(CXXFLAGS) $(call lop2_openmp,$(1)) $(call lop2_includes,$(1)) -MMD -MP -c $$< -o $$@
-include $(wildcard $(3).d)
endef

# $(1) variant, $(2) its folder, $(3) the translations. One command has all sources, so that calls are followed between
# them. It parses only those that have changed, and leaves alone each output that has not.
define lop2_translation_rules
$(2)/translated: $(lop2_sources) $(lop2_translator) $(if $(filter-out $(wildcard $(3)),$(3)),lop2-output-missing) \
  | $(call lop2_needs,$(1))
	$$(TRANSLATOR) --target $(call lop2_target,$(1)) -o $$(@D) --keep-folders --stamp $$@ --depfile $$@.deps \
	  $(lop2_translator_flags) $(lop2_sources) -- \
	  -std=c++17 $$(CPPFLAGS) $$(CXXFLAGS) $(call lop2_openmp,$(1)) $(call lop2_includes,$(1)) \
	  $(if $(call lop2_is_mpi,$(1)),-DUSE_MPI) $$(addprefix -I,$$(MPI_INC))
$(3): $(2)/translated
	@:
-include $(wildcard $(2)/translated.deps)
endef
.PHONY: lop2-output-missing

# $(1) variant, $(2) the variant whose objects it links. APP_SRC may also name objects and archives.
define lop2_program_rules
$(APP_NAME)_$(1): $(foreach source,$(lop2_sources),$(call lop2_stem,$(2),$(source)).o) $(lop2_binaries) $(lop2_archives)
	$(call lop2_cxx,$(2)) $$(CXXFLAGS) $(call lop2_openmp,$(2)) $$(LDFLAGS) \
	  $(foreach source,$(lop2_sources),$(call lop2_stem,$(2),$(source)).o) $(lop2_binaries) $(APP_INC) \
	  $$(OP2_LIB_$(call lop2_library,$(2))) $$(LDLIBS) -o $$@
endef
endif

APP_INC ?= -I.

$(foreach variant,$(call lop2_distinct,$(ALL_VARIANTS)),$(foreach source,$(lop2_sources),\
  $(eval $(call lop2_source_rules,$(variant),$(source),$(call lop2_stem,$(variant),$(source))))))
$(foreach variant,$(filter-out seq mpi_seq,$(call lop2_distinct,$(ALL_VARIANTS))),\
  $(eval $(call lop2_translation_rules,$(variant),$(lop2_folder)/$(variant),$(foreach \
    source,$(lop2_sources),$(call lop2_stem,$(variant),$(source))))))
$(foreach variant,$(ALL_VARIANTS),$(eval $(call lop2_program_rules,$(variant),$(call lop2_distinct,$(variant)))))

generate: $(foreach variant,$(filter-out seq mpi_seq,$(call lop2_distinct,$(BUILDABLE_VARIANTS))),\
  $(foreach source,$(lop2_sources),$(call lop2_stem,$(variant),$(source))))

APP_INC := -I.
