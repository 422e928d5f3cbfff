# Settings, and what this machine has.
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := liblop2.so.0

BUILD ?= build
PREFIX ?= /usr/local
CARGO ?= $(firstword $(shell command -v cargo) $(wildcard $(HOME)/.cargo/bin/cargo) cargo)
CARGO_FLAGS ?=
PYTHON ?= python3
OBJCOPY ?= objcopy
NM ?= nm
MPICC ?= mpicc
MPICXX ?= $(subst mpicc,mpicxx,$(MPICC))
ARCH_FLAGS ?= -march=native
CFLAGS ?= -O3
CXXFLAGS ?= -O3
# CI adds -Werror.
WARNINGS ?= -Wall -Wextra
JOBS ?= $(shell nproc)

# $(call quote,TEXT): TEXT as one word of a shell command.
quote = '$(subst ','\'',$(1))'
# $(call found,COMMAND): not empty if COMMAND can be run.
found = $(shell command -v $(firstword $(1)))
# $(call require,COMMAND): a recipe line that stops, with the remedy, if COMMAND is missing.
require = @command -v $(firstword $(1)) >/dev/null || { echo "$(firstword $(1)) is missing: run 'make deps'" >&2; exit 1; }
# $(call record,TEXT): a recipe line that puts TEXT in the target, and leaves its date alone if it is there already.
record = @mkdir -p $(@D); text=$(call quote,$(1)); [ "$$(cat $@ 2>/dev/null)" = "$$text" ] || printf '%s\n' "$$text" >$@
# For a make within make: use every core, unless the user has chosen with -j.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# The translator loads libclang, and the MPI bindings are generated with it.
LIBCLANG_DIRS := $(or $(LIBCLANG_PATH),$(subst :, ,$(LD_LIBRARY_PATH)) $(shell llvm-config --libdir 2>/dev/null) \
  /usr/lib/llvm-*/lib /usr/lib/*-linux-gnu /usr/lib64 /usr/lib /usr/local/lib)
HAVE_LIBCLANG := $(firstword $(wildcard $(filter %.so,$(LIBCLANG_DIRS)) \
  $(foreach dir,$(LIBCLANG_DIRS),$(dir)/libclang.so* $(dir)/libclang-[0-9]*.so*)))

# MPI=auto uses MPI if it is there, MPI=yes insists, and MPI=no leaves it out.
MPI ?= auto
ifeq ($(filter auto yes no,$(MPI)),)
  $(error MPI is "$(MPI)", but must be auto, yes or no; MPICC chooses which MPI)
endif
MPI_HEADER := $(if $(filter no,$(MPI)),,$(shell $(MPICC) -M -include mpi.h -x c /dev/null 2>/dev/null \
  | tr ' ' '\n' | grep -m1 '/mpi\.h$$'))
ifeq ($(MPI),no)
  WHY_NO_MPI := MPI=no was given
else ifeq ($(and $(MPI_HEADER),$(call found,$(MPICXX))),)
  WHY_NO_MPI := $(MPICC), $(MPICXX) or mpi.h is missing: run 'make deps'
else ifeq ($(HAVE_LIBCLANG),)
  WHY_NO_MPI := libclang, which generates the MPI bindings, is missing: run 'make deps'
else
  HAVE_MPI := true
  MPI_SHOW := $(shell $(MPICC) -show)
  MPI_INC := $(patsubst %/mpi.h,%,$(MPI_HEADER))
  MPI_LIBS := $(filter -L% -l%,$(MPI_SHOW))
  export MPICC
endif
ifeq ($(MPI)$(HAVE_MPI),yes)
  $(error MPI=yes, but $(WHY_NO_MPI))
endif

# HDF5 likewise. The library is loaded at run time, so no link line names it. A parallel one must match the MPI.
HDF5 ?= auto
ifeq ($(filter auto yes no,$(HDF5)),)
  $(error HDF5 is "$(HDF5)", but must be auto, yes or no; HDF5_DIR chooses which HDF5)
endif
ifneq ($(HDF5),no)
  # Make before 4.4 does not pass its command line's settings to $(shell).
  FIND_HDF5 := $(foreach name,DIR INSTALL_PATH SEQ_INSTALL_PATH PAR_INSTALL_PATH,HDF5_$(name)=$(call quote,$(HDF5_$(name)))) \
    mk/find-hdf5.sh
  MPI_LIBRARY := $(if $(HAVE_MPI),$(firstword $(wildcard $(foreach lib,$(patsubst -l%,lib%.so,$(filter -lmpi%,$(MPI_LIBS))),\
    $(patsubst -L%,%/$(lib),$(filter -L%,$(MPI_LIBS))) $(shell $(MPICC) -print-file-name=$(lib))))))
  # Each is a library, and then the flags for a program's own HDF5 code.
  HDF5_SERIAL := $(shell $(FIND_HDF5))
  HDF5_PARALLEL := $(if $(MPI_LIBRARY),$(shell $(FIND_HDF5) $(MPI_LIBRARY)))
endif
export LOP2_DEFAULT_HDF5 := $(firstword $(HDF5_PARALLEL) $(HDF5_SERIAL))
HAVE_HDF5 := $(if $(LOP2_DEFAULT_HDF5),true)
ifeq ($(HDF5)$(HAVE_HDF5),yes)
  $(error HDF5=yes, but no shared HDF5 was found that is serial or for this MPI: run 'make deps', or set HDF5_DIR)
endif

# Fortran likewise. Make's own default compiler is f77.
ifeq ($(origin FC),default)
  FC := gfortran
endif
MPIFC ?= $(subst mpicc,mpif90,$(MPICC))
FFLAGS ?= -O3
FORTRAN ?= auto
ifeq ($(filter auto yes no,$(FORTRAN)),)
  $(error FORTRAN is "$(FORTRAN)", but must be auto, yes or no; FC chooses which gfortran)
endif
ifeq ($(FORTRAN),no)
  WHY_NO_FORTRAN := FORTRAN=no was given
else ifeq ($(call found,$(FC)),)
  WHY_NO_FORTRAN := $(FC) is missing: run 'make deps'
else ifeq ($(findstring GNU Fortran,$(shell $(FC) --version 2>/dev/null)),)
  WHY_NO_FORTRAN := $(FC) is not gfortran; docs/fortran.md says how to use another compiler
else
  HAVE_FORTRAN := true
endif
ifeq ($(FORTRAN)$(HAVE_FORTRAN),yes)
  $(error FORTRAN=yes, but $(WHY_NO_FORTRAN))
endif

FEATURES := $(strip $(if $(HAVE_MPI),mpi) $(if $(HAVE_HDF5),hdf5))
# What a static link of liblop2.a needs.
NATIVE_LIBS := $(MPI_LIBS) -lm -ldl -lpthread

# Cargo does not notice a change of MPI, so each has a target directory.
FLAVOUR := $(if $(HAVE_MPI),mpi-$(firstword $(shell echo $(call quote,$(realpath $(MPI_HEADER))) | cksum)),serial)
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)/$(FLAVOUR)
CARGO_OPTIONS = --target-dir $(TARGET_DIR) $(CARGO_FLAGS)
