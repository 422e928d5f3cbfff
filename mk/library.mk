# Lays out $(BUILD) as an installed prefix: bin, include, lib and share.
ARTEFACTS := $(TARGET_DIR)/release
OBJ := $(BUILD)/obj
SHARE := $(BUILD)/share/lop2

# Upstream's library names. Each is a linker script that adds an object announcing its back end to liblop2.a.
BACKENDS := seq openmp cuda hip $(if $(LOP2_HAVE_MPI),mpi mpi_cuda mpi_hip)
# nvcc refuses a linker script named .a. One named .so links statically all the same.
link_name = $(BUILD)/lib/libop2_$(1).$(if $(filter %cuda %hip,$(1)),so,a)

HEADERS := $(addprefix $(BUILD)/,$(shell find include -type f))
SHARED_LIB := $(addprefix $(BUILD)/lib/,liblop2.so.$(LOP2_VERSION) $(LOP2_SONAME) liblop2.so)
STATIC_LIB := $(BUILD)/lib/liblop2.a
LINK_NAMES := $(foreach backend,$(BACKENDS),$(call link_name,$(backend)) $(call link_name,for_$(backend)) \
  $(BUILD)/lib/lop2_use_$(backend).o) $(BUILD)/lib/libop2_hdf5.a $(BUILD)/lib/libop2_for_hdf5.a
PKG_CONFIG_FILE := $(BUILD)/lib/pkgconfig/lop2.pc
CMAKE_PACKAGE := $(addprefix $(BUILD)/lib/cmake/lop2/,lop2-config.cmake lop2-config-version.cmake lop2-targets.cmake)
MAKE_PACKAGE := $(addprefix $(SHARE)/makefiles/,config.mk $(notdir $(wildcard packaging/makefiles/*.mk)))
# What old Makefiles expect under OP2_INSTALL_PATH, with and without the c/ of early releases.
OP2_FOLDER := $(addprefix $(SHARE)/op2/,include lib c/include c/lib)

# mk/fortran.mk makes these. The modules' sources are for other compilers too, and need no gfortran.
FORTRAN_MODULES := $(basename $(basename $(notdir $(wildcard fortran-bindings/*.f90.in))))
MODULE_SOURCES := $(FORTRAN_MODULES:%=$(SHARE)/fortran/%.f90)
MODULE_FILES := $(FORTRAN_MODULES:%=$(BUILD)/include/%.mod)
FORTRAN_LIB := $(BUILD)/lib/liblop2_fortran.a
OP2_FORTRAN_FOLDER := $(addprefix $(SHARE)/op2/,mod fortran/mod/gnu fortran/include fortran/lib)
FORTRAN_FILES := $(MODULE_SOURCES) $(if $(LOP2_HAVE_FORTRAN),$(MODULE_FILES) $(FORTRAN_LIB) $(OP2_FORTRAN_FOLDER))
# gfortran looks for modules only where -I says, and pkg-config would drop -I/usr/include.
LOP2_FORTRAN_INCLUDE := $(if $(LOP2_HAVE_FORTRAN),-I$${op2_install_path}/mod)
LOP2_FORTRAN_LIBS := $(if $(LOP2_HAVE_FORTRAN),-llop2_fortran)

COMPLETIONS := $(addprefix $(BUILD)/share/,bash-completion/completions/lop2 zsh/site-functions/_lop2 \
  fish/vendor_completions.d/lop2.fish)

PREFIX_FILES := $(LOP2) $(HEADERS) $(SHARED_LIB) $(STATIC_LIB) $(LINK_NAMES) $(PKG_CONFIG_FILE) $(CMAKE_PACKAGE) \
  $(MAKE_PACKAGE) $(OP2_FOLDER) $(FORTRAN_FILES) $(COMPLETIONS) $(BUILD)/share/doc/lop2/LICENSE

.PHONY: prefix cargo-build
prefix: $(PREFIX_FILES)

CARGO_BUILD = $(CARGO) build --release -p lop2 -p lop2-cli -p lop2-fortran-modules \
  --features 'lop2/allocator $(FEATURES)' $(CARGO_OPTIONS)

# `sudo make install` may have no cargo, and then installs what is built.
cargo-build:
ifneq ($(and $(wildcard $(ARTEFACTS)/lop2),$(if $(shell $(CARGO) --version 2>/dev/null),,missing)),)
	@echo "cargo is missing: using the library as it was last built"
else
	$(call require,$(CARGO))
	$(call require,$(CC))
	$(CARGO_BUILD)
endif

# Cargo always runs, and keeps the date of what it does not rebuild, so nothing is relinked needlessly.
$(addprefix $(ARTEFACTS)/,lop2 lop2-fortran-modules liblop2.so liblop2.a): cargo-build
	@:

CONFIGURED := $(CONFIG) $(OBJ)/folders
$(OBJ)/folders: FORCE
	$(call record,$(abspath $(BUILD) $(ARTEFACTS)))

$(LOP2): $(ARTEFACTS)/lop2 $(CONFIGURED)
	@install -D $< $@

$(BUILD)/lib/liblop2.so.$(LOP2_VERSION): $(ARTEFACTS)/liblop2.so $(CONFIGURED)
	@install -D $< $@

$(BUILD)/lib/$(LOP2_SONAME) $(BUILD)/lib/liblop2.so: | $(BUILD)/lib/liblop2.so.$(LOP2_VERSION)
	@ln -sf liblop2.so.$(LOP2_VERSION) $@

$(STATIC_LIB): $(ARTEFACTS)/liblop2.a $(ARTEFACTS)/liblop2.so packaging/seal-archive.sh $(CONFIGURED)
	@mkdir -p $(@D)
	LD='$(LD)' AR='$(AR)' NM='$(NM)' OBJCOPY='$(OBJCOPY)' packaging/seal-archive.sh $(wordlist 1,2,$^) $@

$(HEADERS): $(BUILD)/%: %
	@install -D -m 644 $< $@

$(BUILD)/share/doc/lop2/LICENSE: LICENSE
	@install -D -m 644 $< $@

# The first word of each path under share/ is its shell.
$(COMPLETIONS): $(BUILD)/share/%: $(LOP2)
	@mkdir -p $(@D); $(LOP2) completions $(firstword $(subst -, ,$(subst /, ,$*))) >$@

announced = LOP2_LINKED$(if $(filter mpi%,$(1)),|LOP2_USES_MPI)$(if \
  $(filter %cuda,$(1)),|LOP2_USES_CUDA)$(if $(filter %hip,$(1)),|LOP2_USES_HIP)$(if \
  $(filter openmp,$(1)),|LOP2_USES_OPENMP)

$(BUILD)/lib/lop2_use_%.o: packaging/announce.c $(HEADERS)
	@mkdir -p $(@D)
	@$(CC) -O2 -fPIC $(WARNINGS) -I$(BUILD)/include '-DBACKEND=$(call announced,$*)' -c $< -o $@

# A script cannot hold -L, so it names by path the libraries that are found that way.
native_path = $(or $(firstword $(wildcard $(patsubst -L%,%/lib$(1:-l%=%).so,$(filter -L%,$(LOP2_NATIVE_LIBS))))),$(1))
# With libstdc++, a C or Fortran compiler can link a C++ program.
NATIVE_INPUTS = $(foreach lib,$(filter -l%,$(LOP2_NATIVE_LIBS)),$(call native_path,$(lib))) -lstdc++

write = @mkdir -p $(@D); echo $(call quote,$(1)) >$@
define link_name_rules
$(call link_name,$(1)): $(CONFIG) mk/library.mk
	$$(call write,INPUT(lop2_use_$(1).o liblop2.a AS_NEEDED($$(NATIVE_INPUTS))))
$(call link_name,for_$(1)): $(CONFIG) mk/library.mk
	$$(call write,INPUT($(if $(LOP2_HAVE_FORTRAN),$(notdir $(FORTRAN_LIB)) )$(notdir $(call link_name,$(1)))))
endef
$(foreach backend,$(BACKENDS),$(eval $(call link_name_rules,$(backend))))

# Empty archives: the back end's name brings everything.
$(BUILD)/lib/libop2_hdf5.a $(BUILD)/lib/libop2_for_hdf5.a:
	$(call write,!<arch>)

# $(call fill_in,PREFIX): a filter that completes a template of packaging/, in which @NAME@ stands for $(LOP2_NAME).
sed_text = $(subst |,\|,$(subst &,\&,$(subst \,\\,$(1))))
substitution = -e $(call quote,s|@$(1)@|$(call sed_text,$(strip $(2)))|g)
SPACE := $() $()
fill_in = sed $(call substitution,PREFIX,$(subst $(SPACE),\$(SPACE),$(1))) \
  $(foreach name,$(filter LOP2_%,$(.VARIABLES)),$(call substitution,$(name:LOP2_%=%),$($(name))))

$(PKG_CONFIG_FILE): packaging/lop2.pc.in $(CONFIGURED)
	@mkdir -p $(@D); $(call fill_in,$(abspath $(BUILD))) $< >$@

$(BUILD)/lib/cmake/lop2/%: packaging/cmake/%.in $(CONFIGURED)
	@mkdir -p $(@D); $(call fill_in) $< >$@

$(BUILD)/lib/cmake/lop2/%: packaging/cmake/%
	@install -D -m 644 $< $@

$(SHARE)/makefiles/config.mk: $(CONFIG)
	@install -D -m 644 $< $@

$(SHARE)/makefiles/%: packaging/makefiles/%
	@install -D -m 644 $< $@

$(OP2_FOLDER): | $(HEADERS) $(BUILD)/lib/libop2_hdf5.a
	@mkdir -p $(@D); ln -sfnr $(BUILD)/$(@F) $@

$(OP2_FORTRAN_FOLDER): | $(HEADERS) $(BUILD)/lib/libop2_hdf5.a
	@mkdir -p $(@D); ln -sfnr $(BUILD)/$(if $(filter lib,$(@F)),lib,include) $@
