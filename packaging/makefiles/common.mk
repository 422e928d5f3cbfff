# Compilers, flags and libraries for an OP2 program, under the names that upstream's common.mk uses.
# Include it first. Override a setting on the command line, or after the include.
MAKEFILES_DIR := $(patsubst %/,%,$(dir $(realpath $(lastword $(MAKEFILE_LIST)))))
ROOT_DIR := $(abspath $(MAKEFILES_DIR)/..)
LOP2_PREFIX := $(abspath $(ROOT_DIR)/../..)
include $(MAKEFILES_DIR)/config.mk

.SUFFIXES:
.DEFAULT_GOAL := all

# lop2 needs no configuring, but scripts written for upstream ask for it.
.PHONY: config print_config clean_config
config clean_config:
	@:
print_config:
	@echo "lop2 $(LOP2_VERSION) in $(LOP2_PREFIX)"
	@echo "CXX = $(CXX)"; echo "MPICXX = $(if $(HAVE_MPI_C),$(MPICXX),none)"; echo "CXXFLAGS = $(CXXFLAGS)"

OP2_INSTALL_PATH ?= $(ROOT_DIR)/op2
OP2_BUILD_DIR := $(ROOT_DIR)/op2
OP2_INC := -I$(LOP2_PREFIX)/include
OP2_LIB := -L$(LOP2_PREFIX)/lib

MPICC ?= $(or $(LOP2_MPICC),mpicc)
MPICXX ?= $(or $(LOP2_MPICXX),mpicxx)
MPI_INC ?= $(LOP2_MPI_INC)
AR := ar rcs
CXXLINK ?= -lstdc++
OMP_CXXFLAGS ?= -fopenmp

# DEBUG=1 builds for a debugger, and TARGET_HOST=false for any processor of this architecture.
TARGET_HOST ?= true
lop2_flags := -MMD -MP -Wall -g $(if $(DEBUG),-Og,-O3$(if $(filter true,$(TARGET_HOST)), -march=native)) \
  -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
# Flags from the environment or set earlier come last, and so win.
CFLAGS := -std=c99 $(lop2_flags) $(EXTRA_CFLAGS) $(CFLAGS)
CXXFLAGS := -std=c++17 $(lop2_flags) $(EXTRA_CXXFLAGS) $(CXXFLAGS)

# GPU kernels are compiled when the program runs, so those variants can be built anywhere.
HAVE_C := true
CPP_HAS_OMP := true
HAVE_CUDA := true
HAVE_HIP := true
HAVE_MPI_C := $(LOP2_HAVE_MPI)
HAVE_HDF5_SEQ := $(LOP2_HAVE_HDF5)
HAVE_HDF5_PAR := $(and $(LOP2_HAVE_MPI),$(LOP2_HAVE_HDF5))

# For a program's own HDF5 code. lop2's needs no flag.
lop2_hdf5_seq := $(or $(LOP2_HDF5_SERIAL),$(LOP2_HDF5_PARALLEL))
lop2_hdf5_par := $(or $(LOP2_HDF5_PARALLEL),$(LOP2_HDF5_SERIAL))
HDF5_SEQ_INC ?= $(filter -I% -D%,$(lop2_hdf5_seq))
HDF5_PAR_INC ?= $(filter -I% -D%,$(lop2_hdf5_par))
HDF5_SEQ_LIB ?= $(filter -L% -l% -W%,$(lop2_hdf5_seq))
HDF5_PAR_LIB ?= $(filter -L% -l% -W%,$(lop2_hdf5_par))

# OP2_LIB_SEQ, OP2_LIB_MPI_CUDA and so on. Each link name brings whatever else the library needs.
UPPERCASE = $(shell echo '$(1)' | tr a-z A-Z)
$(foreach name,seq openmp cuda hip mpi mpi_cuda mpi_hip,\
  $(eval OP2_LIB_$(call UPPERCASE,$(name)) = $$(OP2_LIB) -lop2_$(name) $$(OP2_LIB_EXTRA$(if $(filter mpi%,$(name)),_MPI)) \
    $$(if $$(filter true,$$(OP2_LIBS_WITH_HDF5)),$$(HDF5_$(if $(filter mpi%,$(name)),PAR,SEQ)_LIB))))
