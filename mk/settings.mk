# The settings' defaults, and helpers, for the Makefile and for mk/programs.mk.
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

BUILD ?= build
PREFIX ?= /usr/local
CARGO ?= $(firstword $(shell command -v cargo) $(wildcard $(HOME)/.cargo/bin/cargo) cargo)
CARGO_FLAGS ?=
PYTHON ?= python3
OBJCOPY ?= objcopy
NM ?= nm
JOBS ?= $(shell nproc)

# For each, auto uses it if it is there, yes insists, and no leaves it out.
MPI ?= auto
HDF5 ?= auto
FORTRAN ?= auto

MPICC ?= mpicc
MPICXX ?= $(subst mpicc,mpicxx,$(MPICC))
MPIFC ?= $(subst mpicc,mpif90,$(MPICC))
# Make's own default is f77.
ifeq ($(origin FC),default)
  FC := gfortran
endif
CFLAGS ?= -O3
CXXFLAGS ?= -O3
FFLAGS ?= -O3
ARCH_FLAGS ?= -march=native
# CI adds -Werror.
WARNINGS ?= -Wall -Wextra

SERIAL_VARIANTS := seq genseq openmp cuda hip
VARIANTS := $(SERIAL_VARIANTS) $(addprefix mpi_,$(SERIAL_VARIANTS))
LOP2 := $(BUILD)/bin/lop2

# $(call quote,TEXT): TEXT as one word of a shell command.
quote = '$(subst ','\'',$(1))'
# $(call require,COMMAND): a recipe line that stops, with the remedy, if COMMAND is missing.
require = @command -v $(firstword $(1)) >/dev/null || { echo "$(firstword $(1)) is missing: run 'make deps'" >&2; exit 1; }
# $(call record,TEXT[,COMMAND]): a recipe line that runs COMMAND and puts TEXT in the target, unless it is there already.
record = @text=$(call quote,$(1)); [ "$$(cat $@ 2>/dev/null)" = "$$text" ] \
  || { $(or $(2),:); mkdir -p $(@D); printf '%s\n' "$$text" >$@; }
# For a make within make: use every core, unless the user has chosen with -j.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
