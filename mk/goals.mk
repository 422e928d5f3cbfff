# Hands the programs that are asked for to mk/programs.mk, all in one make, since they share objects.
APP_GOALS := $(filter-out $(BUILD)/%,$(filter $(addprefix %_,$(VARIANTS)),$(MAKECMDGOALS)))
FILE_GOALS := $(sort $(filter-out $(LOP2) $(TRAFFIC),$(filter $(BUILD)/bin/% $(BUILD)/test/%,$(MAKECMDGOALS))))

.PHONY: programs run $(APP_GOALS) $(FILE_GOALS)
$(APP_GOALS) $(FILE_GOALS): programs
	@:
programs: prefix $(OBJ)/programs/compilers
	@mkdir -p $(BUILD)/test
	@$(MAKE) -f mk/programs.mk $(APP_GOALS:%=$(BUILD)/bin/%) $(FILE_GOALS)

# When a compiler or its flags change, all that they made goes.
$(OBJ)/programs/compilers: FORCE
	$(call require,$(CXX))
	$(call record,$(foreach name,CC CXX FC LOP2_MPI_INC CPPFLAGS CFLAGS CXXFLAGS FFLAGS ARCH_FLAGS WARNINGS,$($(name))),rm -rf $(@D))

RUN_VARIANT := $(if $(LOP2_HAVE_LIBCLANG),openmp,seq)
run:
	@$(MAKE) $(PARALLEL) airfoil_$(RUN_VARIANT)
ifeq ($(LOP2_HAVE_LIBCLANG),)
	@echo "libclang is missing, so airfoil runs untranslated, on one core. 'make deps' installs it."
endif
	$(BUILD)/bin/airfoil_$(RUN_VARIANT)
