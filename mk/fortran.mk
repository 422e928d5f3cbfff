# The Fortran modules, and the rules that compile Fortran programs.
FORTRAN_OBJ := $(OBJ)/fortran-bindings
FORTRAN_TEMPLATES := $(shell find fortran-bindings -name '*.inc') fortran-bindings/tables.jinja
MODULE_FILES := $(FORTRAN_MODULES:%=$(BUILD)/include/%.mod)
MODULE_OBJECTS := $(FORTRAN_MODULES:%=$(FORTRAN_OBJ)/%.o)

.PHONY: without-fortran
without-fortran:
	$(error this needs the Fortran modules, but $(WHY_NO_FORTRAN))

FORTRAN_COMPILER := $(OBJ)/fortran-compiler
$(FORTRAN_COMPILER): FORCE $(if $(HAVE_FORTRAN),,without-fortran)
	$(call record,$(FC) $(shell $(FC) -dumpfullversion) $(FFLAGS) $(ARCH_FLAGS) $(WARNINGS))

$(MODULE_SOURCES): $(SHARE)/fortran/%: fortran-bindings/%.in $(FORTRAN_TEMPLATES) $(ARTEFACTS)/lop2-fortran-modules $(CONFIGURED)
	@mkdir -p $(@D)
	@$(ARTEFACTS)/lop2-fortran-modules $< $(if $(HAVE_FORTRAN),$(shell $(FC) -dumpversion)) >$@

# A global may be a default logical in a bind(c) procedure, and gfortran 12 takes that procedure's strings for unset.
MODULE_WARNINGS := -Wno-c-binding-type -Wno-uninitialized

# They only pass arguments on, so they gain nothing from ARCH_FLAGS or more optimisation. gfortran would keep the date
# of a module file that has not changed.
$(FORTRAN_OBJ)/%.o $(BUILD)/include/%.mod: $(SHARE)/fortran/%.f90 $(FORTRAN_COMPILER)
	@mkdir -p $(FORTRAN_OBJ) $(BUILD)/include
	$(FC) -O1 -fPIC -ffunction-sections $(WARNINGS) $(MODULE_WARNINGS) -J$(BUILD)/include -c $< -o $(FORTRAN_OBJ)/$*.o
	@touch $(BUILD)/include/$*.mod

$(filter-out %/op2_fortran_declarations.o %/op2_fortran_declarations.mod,$(MODULE_OBJECTS) $(MODULE_FILES)): \
  $(BUILD)/include/op2_fortran_declarations.mod

$(FORTRAN_LIB): $(MODULE_OBJECTS)
	@mkdir -p $(@D); rm -f $@; $(AR) rcsD $@ $^

# Programs. A variant's objects and module files are in $(OBJ)/<variant>/<program>/.
FORTRAN_PATTERNS := %.F90 %.f90 %.F %.f
ALL_FFLAGS = $(FFLAGS) $(ARCH_FLAGS) $(WARNINGS)
fc = $(if $(call is_mpi,$(1)),$(MPIFC),$(FC))
fortran_flags = $(ALL_FFLAGS) -I$(BUILD)/include$(if $(call is_mpi,$(1)), -DUSE_MPI) $(addprefix -I,$(sort $(dir $(2))))
# $(call fortran_object,PROGRAM,VARIANT): one object with all of a program's Fortran, and its translated loops.
fortran_object = $(OBJ)/$(2)/$(1)/all.o

define NEWLINE


endef
# $(call compile_fortran,VARIANT,SOURCES,FOLDER,FLAGS): recipe lines. A module's source comes before those that use it.
compile_fortran = $(foreach source,$(2),$(call fc,$(1)) $(4) -J$(3) -c $(source) -o $(3)/$(notdir $(source)).o$(NEWLINE))
loops_of = $(addsuffix _loops.cpp,$(basename $(1)))

# $(1) program, $(2) variant, $(3) its Fortran sources in order, $(4) other files that they include.
define untranslated_fortran_rules
$(call fortran_object,$(1),$(2)): $(3) $(4) $(MODULE_FILES) $(FORTRAN_COMPILER) | $(call lacks,$(2))
	@rm -rf $$(@D); mkdir -p $$(@D)
	$$(call compile_fortran,$(2),$(3),$$(@D),$$(call fortran_flags,$(2),$(3)))
	@$(LD) -r $$(@D)/*.o -o $$@
endef

define translated_fortran_rules
$(call fortran_object,$(1),$(2)): $(3) $(4) $(MODULE_FILES) $(FORTRAN_COMPILER) $(COMPILER) $(TRANSLATOR_SOURCES) \
  $(HEADERS) | $(call lacks,$(2)) $(LOP2)
	@rm -rf $$(@D); mkdir -p $$(@D)
	FC=$(call quote,$(call fc,$(2))) $(LOP2) translate --target $(call translator_target,$(2)) -o $$(@D) $(3) -- \
	  $$(call fortran_flags,$(2),$(3))
	$$(call compile_fortran,$(2),$$(addprefix $$(@D)/,$(notdir $(3))),$$(@D),$$(call fortran_flags,$(2),$(3)))
	$$(foreach loops,$$(addprefix $$(@D)/,$(notdir $(call loops_of,$(3)))),\
	  $(CXX) $$(ALL_CXXFLAGS) $(call preprocessor_flags,seq) -c $$(loops) -o $$(loops).o$$(NEWLINE))
	@$(LD) -r $$(@D)/*.o -o $$@
endef

fortran_rules = $(call $(if $(call translator_target,$(2)),,un)translated_fortran_rules,$(1),$(2),$(3),$(4))
