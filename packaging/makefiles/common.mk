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
	@echo "FC = $(if $(HAVE_F),$(FC),none)"; echo "MPIFC = $(if $(HAVE_MPI_F),$(MPIFC),none)"; echo "FFLAGS = $(FFLAGS)"

OP2_INSTALL_PATH ?= $(ROOT_DIR)/op2
OP2_BUILD_DIR := $(ROOT_DIR)/op2
OP2_INC := -I$(LOP2_PREFIX)/include
OP2_LIB := -L$(LOP2_PREFIX)/lib
OP2_MOD := -I$(LOP2_PREFIX)/include

MPICC ?= $(or $(LOP2_MPICC),mpicc)
MPICXX ?= $(or $(LOP2_MPICXX),mpicxx)
MPI_INC ?= $(LOP2_MPI_INC)
AR := ar rcs
CXXLINK ?= -lstdc++
OMP_CXXFLAGS ?= -fopenmp
# Module files suit only the compiler that made them. Make's own default is f77.
ifeq ($(origin FC),default)
  FC := $(or $(LOP2_FC),gfortran)
endif
MPIFC ?= $(or $(LOP2_MPIFC),mpif90)
OMP_FFLAGS ?= -fopenmp
F_MOD_OUT_OPT ?= -J

# DEBUG=1 builds for a debugger, and TARGET_HOST=false for any processor of this architecture.
TARGET_HOST ?= true
lop2_optimisation := -g $(if $(DEBUG),-Og,-O3$(if $(filter true,$(TARGET_HOST)), -march=native))
lop2_flags := -MMD -MP -Wall $(lop2_optimisation) -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
# Flags from the environment or set earlier come last, and so win.
CFLAGS := -std=c99 $(lop2_flags) $(EXTRA_CFLAGS) $(CFLAGS)
CXXFLAGS := -std=c++17 $(lop2_flags) $(EXTRA_CXXFLAGS) $(CXXFLAGS)
FFLAGS := -Wall -ffixed-line-length-none -ffree-line-length-none -fcray-pointer $(lop2_optimisation) \
  $(EXTRA_FFLAGS) $(FFLAGS)

# GPU kernels are compiled when the program runs, so those variants can be built anywhere.
HAVE_C := true
CPP_HAS_OMP := true
HAVE_CUDA := true
HAVE_HIP := true
HAVE_MPI_C := $(LOP2_HAVE_MPI)
HAVE_F := $(LOP2_HAVE_FORTRAN)
F_HAS_OMP := $(HAVE_F)
HAVE_MPI_F := $(and $(HAVE_F),$(HAVE_MPI_C))
HAVE_HDF5_SEQ := $(LOP2_HAVE_HDF5)
HAVE_HDF5_PAR := $(and $(LOP2_HAVE_MPI),$(LOP2_HAVE_HDF5))

# For a program's own HDF5 code. lop2's needs no flag.
lop2_hdf5_seq := $(or $(LOP2_HDF5_SERIAL),$(LOP2_HDF5_PARALLEL))
lop2_hdf5_par := $(or $(LOP2_HDF5_PARALLEL),$(LOP2_HDF5_SERIAL))
HDF5_SEQ_INC ?= $(filter -I% -D%,$(lop2_hdf5_seq))
HDF5_PAR_INC ?= $(filter -I% -D%,$(lop2_hdf5_par))
HDF5_SEQ_LIB ?= $(filter -L% -l% -W%,$(lop2_hdf5_seq))
HDF5_PAR_LIB ?= $(filter -L% -l% -W%,$(lop2_hdf5_par))

# What programs are linked with, and the files whose change has them linked or translated again.
lop2_libraries = -lop2_$(1)
lop2_archives := $(wildcard $(LOP2_PREFIX)/lib/liblop2*.a)
lop2_translator := $(LOP2_PREFIX)/bin/lop2

# OP2_LIB_SEQ, OP2_LIB_FOR_MPI_CUDA and so on. Each link name brings whatever else the library needs.
UPPERCASE = $(shell echo '$(1)' | tr a-z A-Z)
lop2_link_line = $$(OP2_LIB) $$(call lop2_libraries,$(1)$(3)) $$(OP2_LIB_$(2)EXTRA$(if $(filter mpi%,$(3)),_MPI)) \
  $$(if $$(filter true,$$(OP2_LIBS_WITH_HDF5)),$$(HDF5_$(if $(filter mpi%,$(3)),PAR,SEQ)_LIB))
$(foreach name,seq openmp cuda hip mpi mpi_cuda mpi_hip,$(foreach NAME,$(call UPPERCASE,$(name)),\
  $(eval OP2_LIB_$(NAME) = $(call lop2_link_line,,,$(name))) \
  $(eval OP2_LIB_FOR_$(NAME) = $(call lop2_link_line,for_,FOR_,$(name)))))
