# Gives a Fortran program the targets $(APP_NAME)_<variant>. Include it after common.mk, once for each program.
#
#   APP_NAME, APP_SRC             the program's name and its sources; a module's comes before those that use it
#   APP_EXTRA_FLAGS               flags such as -I and -D, for the translator and the compiler
#   APP_EXTRA_TRANSLATOR_FLAGS    more flags for `lop2 translate`
#   APP_GENERATED_DIR             for its translations and objects (default generated/$(APP_NAME))
#   VARIANT_FILTER, VARIANT_FILTER_OUT   patterns of the variants that `all` builds, and does not
#   OP2_LIBS_WITH_HDF5            true if the program calls OP2's HDF5 routines, or HDF5 itself
#
# APP_GENERATED_DIR and the two filters go back to their defaults after each include.
ifeq ($(and $(APP_NAME),$(APP_SRC)),)
  $(error set APP_NAME and APP_SRC before including f_app.mk)
endif

BASE_VARIANTS := seq genseq openmp cuda hip c_seq c_cuda c_hip
include $(MAKEFILES_DIR)/variants.mk

ifndef lop2_fortran_program_rules
.PHONY: lop2-without-fortran
lop2-without-fortran:
	$(error the lop2 in $(LOP2_PREFIX) was built without Fortran: $(LOP2_WHY_NO_FORTRAN))

lop2_fc = $(if $(call lop2_is_mpi,$(1)),$$(MPIFC),$$(FC))
lop2_fflags = $$(FFLAGS) $(if $(filter %openmp,$(1)),$$(OMP_FFLAGS)) $(APP_EXTRA_FLAGS) $$(OP2_MOD)
lop2_fortran_needs = $(call lop2_needs,$(1)) $(if $(HAVE_F),,lop2-without-fortran)
# $(call lop2_loops,VARIANT): the C++ that the translator writes for it.
lop2_loops = $(if $(call lop2_target,$(1)),$(patsubst %,$(lop2_folder)/$(1)/%_loops.cpp,$(basename $(notdir $(lop2_sources)))))
lop2_fortran_objects = $(patsubst %,$(lop2_folder)/$(1)/%.o,$(notdir $(lop2_sources) $(call lop2_loops,$(1))))

# $(1) variant, $(2) source, $(3) its place in the variant's folder. It may use the modules of all sources before it.
# The compiler lists what a source includes only if it preprocesses that. It lists the modules too, and one that a
# source both defines and uses would depend on itself.
define lop2_fortran_source_rules
$(3).o: $(if $(call lop2_target,$(1)),$(3),$(2)) $(lop2_previous) | $(call lop2_fortran_needs,$(1))
	@mkdir -p $$(@D)
	$(call lop2_fc,$(1)) $(call lop2_fflags,$(1)) -I$(dir $(2)) $$(F_MOD_OUT_OPT)$$(@D) \
	  $(if $(filter .F%,$(suffix $(2))),-MMD -MP -MF $(3).d) -c $$< -o $$@
	$(if $(filter .F%,$(suffix $(2))),@sed -i 's|$$(@D)/[^ ]*\.mod||g' $(3).d)
lop2_previous := $(3).o
-include $(wildcard $(3).d)
endef

# $(1) variant, $(2) its folder. The translator leaves alone each output that has not changed.
define lop2_fortran_translation_rules
$(2)/translated: $(lop2_sources) $(lop2_translator) | $(call lop2_fortran_needs,$(1))
	@mkdir -p $$(@D)
	FC='$(call lop2_fc,$(1))' $$(TRANSLATOR) --target $(call lop2_target,$(1)) -o $$(@D) --stamp $$@ --depfile $$@.deps \
	  $(lop2_translator_flags) $(lop2_sources) -- $(call lop2_fflags,$(1))
$(addprefix $(2)/,$(notdir $(lop2_sources))) $(call lop2_loops,$(1)): $(2)/translated
	@:
$(addsuffix .o,$(call lop2_loops,$(1))): %.o: %
	$$(CXX) -std=c++17 $$(CPPFLAGS) $$(CXXFLAGS) $$(OP2_INC) -MMD -MP -c $$< -o $$@
-include $(wildcard $(2)/translated.deps $(addsuffix .d,$(call lop2_loops,$(1))))
endef

# $(1) variant, $(2) the variant whose objects it links. APP_SRC may also name objects and archives.
define lop2_fortran_program_rules
$(APP_NAME)_$(1): $(call lop2_fortran_objects,$(2)) $(lop2_binaries) $(lop2_archives)
	$(call lop2_fc,$(2)) $(call lop2_fflags,$(2)) $$(LDFLAGS) $(call lop2_fortran_objects,$(2)) $(lop2_binaries) \
	  $$(OP2_LIB_FOR_$(call lop2_library,$(2))) $$(LDLIBS) -o $$@
endef
endif

ifneq ($(words $(lop2_sources)),$(words $(sort $(basename $(notdir $(lop2_sources))))))
  $(error two sources of $(APP_NAME) have one name)
endif

$(foreach variant,$(call lop2_distinct,$(ALL_VARIANTS)),$(eval lop2_previous := $(wildcard $(LOP2_PREFIX)/lib/liblop2_fortran.a)) \
  $(foreach source,$(lop2_sources),\
    $(eval $(call lop2_fortran_source_rules,$(variant),$(source),$(lop2_folder)/$(variant)/$(notdir $(source))))) \
  $(if $(call lop2_target,$(variant)),$(eval $(call lop2_fortran_translation_rules,$(variant),$(lop2_folder)/$(variant)))))
$(foreach variant,$(ALL_VARIANTS),$(eval $(call lop2_fortran_program_rules,$(variant),$(call lop2_distinct,$(variant)))))

generate: $(foreach variant,$(filter-out seq mpi_seq,$(call lop2_distinct,$(BUILDABLE_VARIANTS))),$(lop2_folder)/$(variant)/translated)
