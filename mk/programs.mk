# Builds our own programs as a user's are built: with the makefiles that we ship, against the prefix in $(BUILD).
# The Makefile runs this once that is laid out.
include mk/settings.mk

# Our settings take the place of common.mk's defaults. No program of ours has OpenMP directives.
override CFLAGS := -std=c11 $(CFLAGS) $(ARCH_FLAGS) $(WARNINGS)
override CXXFLAGS := $(CXXFLAGS) $(ARCH_FLAGS) $(WARNINGS) -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
override FFLAGS := $(FFLAGS) $(ARCH_FLAGS) $(WARNINGS)
OMP_CXXFLAGS :=
OMP_FFLAGS :=
# Relative, so that the checkout may move, or have a space in its path.
override LOP2_PREFIX := $(BUILD)
override MAKEFILES_DIR := $(BUILD)/share/lop2/makefiles
include $(MAKEFILES_DIR)/common.mk

OBJ := $(BUILD)/obj/programs
# $(LOP2) changes with the library too, which is no reason to translate everything again.
lop2_translator := $(shell find src/translator src/loop-abi -type f)

# By a path that moves with the build folder, and that LD_LIBRARY_PATH cannot override.
LINK_SHARED = -L$(BUILD)/lib '-Wl,--disable-new-dtags,-rpath,$$ORIGIN/../lib' -llop2
# $(call shared_libraries,NAME): what -lop2_NAME brings, but with the shared library.
shared_libraries = $(BUILD)/lib/lop2_use_$(1:for_%=%).o $(if $(filter for_%,$(1)),-llop2_fortran) $(LINK_SHARED) -lstdc++

# $(call c_app,NAME,SOURCES) and f_app: rules for $(BUILD)/NAME_VARIANT, with its objects in $(OBJ)/NAME/VARIANT.
define app_rules
APP_NAME := $(BUILD)/$(2)
APP_GENERATED_DIR := $(OBJ)/$(2)
APP_SRC := $(3)
APP_INC :=
include $(MAKEFILES_DIR)/$(1)_app.mk
endef
c_app = $(eval $(call app_rules,c,$(1),$(2)))
f_app = $(eval $(call app_rules,f,$(1),$(2)))
# $(call objects,NAME,VARIANT,SOURCES): those that c_app makes.
objects = $(patsubst %,$(OBJ)/$(1)/$(2)/%.o,$(3))

# $(call link_with,PROGRAMS,OBJECTS): they link those after their own, and before the library.
define link_with_rules
$(1): $(2)
$(1): private OP2_LIB += $(2)
endef
link_with = $(eval $(link_with_rules))

include mk/apps.mk
# The rest link the shared library, so a change to it relinks none.
lop2_archives :=
include mk/bench-programs.mk
include mk/test-programs.mk
include mk/random.mk
