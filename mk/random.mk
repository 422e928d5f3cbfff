# The programs of ffi-tests/random_programs, for any seed: $(BUILD)/test/random_SEED_WAY, and random_SEED_mpi_WAY.
# WAY is plain, which is untranslated; together, with one command for all files; or apart, with one for each.
RANDOM_FILES := main first second helpers
RANDOM_GENERATOR := $(wildcard ffi-tests/random_programs/*.py ffi-tests/random_programs/*.h)
RANDOM_SEEDS := $(sort $(foreach goal,$(filter $(BUILD)/test/random_%,$(MAKECMDGOALS)),\
  $(word 2,$(subst _, ,$(notdir $(goal))))))
RANDOM_FLAGS = -std=c++17 $(CPPFLAGS) $(CXXFLAGS) $(TEST_OPTIMISATION) $(OP2_INC) -Iffi-tests/random_programs

$(OBJ)/random/%/plain/written: $(RANDOM_GENERATOR)
	PYTHONPATH=ffi-tests $(PYTHON) -m random_programs $* $(@D)
	@touch $@

random_sources = $(RANDOM_FILES:%=$(<D)/%.cpp)
$(OBJ)/random/%/together/written: $(OBJ)/random/%/plain/written $(TO_TRANSLATE)
	$(LOP2) translate -o $(@D) $(random_sources) -- $(RANDOM_FLAGS) 2>$(<D)/together.log || { cat $(<D)/together.log; false; }
	@touch $@
$(OBJ)/random/%/apart/written: $(OBJ)/random/%/plain/written $(TO_TRANSLATE)
	for source in $(random_sources); do \
	  $(LOP2) translate -o $(@D) $$source -- $(RANDOM_FLAGS) 2>$(<D)/apart.log || { cat $(<D)/apart.log; exit 1; }; \
	done
	@touch $@

# $(1) seed, $(2) way, $(3) its objects. They call no MPI themselves, so they serve with and without it.
define random_rules
$(3): %.o: $(OBJ)/random/$(1)/$(2)/written $(TO_COMPILE)
	$(CXX) $$(RANDOM_FLAGS) -c $$*.cpp -o $$@
$(BUILD)/test/random_$(1)_mpi_$(2): $(BUILD)/lib/lop2_use_mpi.o
$(BUILD)/test/random_$(1)_$(2) $(BUILD)/test/random_$(1)_mpi_$(2): $(3)
	$(CXX) $$(LDFLAGS) $$^ $$(LINK_SHARED) -o $$@
endef
$(foreach seed,$(RANDOM_SEEDS),$(foreach way,plain together apart,\
  $(eval $(call random_rules,$(seed),$(way),$(RANDOM_FILES:%=$(OBJ)/random/$(seed)/$(way)/%.o)))))
