# The Fortran modules.
FORTRAN_OBJ := $(OBJ)/fortran-bindings
FORTRAN_TEMPLATES := $(wildcard fortran-bindings/*.jinja fortran-bindings/*.inc fortran-bindings/*/*.inc)
MODULE_OBJECTS := $(FORTRAN_MODULES:%=$(FORTRAN_OBJ)/%.o)

$(MODULE_SOURCES): $(SHARE)/fortran/%: fortran-bindings/%.in $(FORTRAN_TEMPLATES) $(ARTEFACTS)/lop2-fortran-modules $(CONFIG)
	@mkdir -p $(@D)
	@$(ARTEFACTS)/lop2-fortran-modules $< $(LOP2_FC_VERSION) >$@

# A global may be a default logical in a bind(c) procedure, and gfortran 12 takes that procedure's strings for unset.
MODULE_WARNINGS := -Wno-c-binding-type -Wno-uninitialized

# They only pass arguments on, so they gain nothing from ARCH_FLAGS or more optimisation. gfortran would keep the date
# of a module file that has not changed.
$(FORTRAN_OBJ)/%.o $(BUILD)/include/%.mod: $(SHARE)/fortran/%.f90
	@mkdir -p $(FORTRAN_OBJ) $(BUILD)/include
	$(FC) -O1 -fPIC -ffunction-sections $(WARNINGS) $(MODULE_WARNINGS) -J$(BUILD)/include -c $< -o $(FORTRAN_OBJ)/$*.o
	@touch $(BUILD)/include/$*.mod

$(filter-out %/op2_fortran_declarations.o %/op2_fortran_declarations.mod,$(MODULE_OBJECTS) $(MODULE_FILES)): \
  $(BUILD)/include/op2_fortran_declarations.mod

$(FORTRAN_LIB): $(MODULE_OBJECTS)
	@mkdir -p $(@D); rm -f $@; $(AR) rcsD $@ $^
