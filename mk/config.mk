# What this machine has, as the variables LOP2_*. The prefix has a copy of $(CONFIG), for all that is built on it.
CONFIG := $(BUILD)/obj/config.mk

choice = $(if $(filter auto yes no,$($(1))),,$(error $(1) is "$($(1))", but must be auto, yes or no; $(2)))
$(call choice,MPI,MPICC chooses which MPI)
$(call choice,HDF5,HDF5_DIR chooses which HDF5)
$(call choice,FORTRAN,FC chooses which gfortran)

PROBED_WITH := MPI HDF5 FORTRAN CC MPICC MPICXX FC MPIFC LIBCLANG_PATH PATH LD_LIBRARY_PATH PKG_CONFIG_PATH \
  HDF5_DIR HDF5_INSTALL_PATH HDF5_SEQ_INSTALL_PATH HDF5_PAR_INSTALL_PATH
$(shell mk/configure.sh $(CONFIG) $(foreach name,$(PROBED_WITH),$(name)=$(call quote,$($(name)))))
include $(CONFIG)

insist = $(if $(filter yes,$($(1))),$(if $(LOP2_HAVE_$(1)),,$(error $(1)=yes, but $(2))))
NO_HDF5 := no shared HDF5 was found that is serial or for this MPI: run 'make deps', or set HDF5_DIR
$(call insist,MPI,$(LOP2_WHY_NO_MPI))
$(call insist,HDF5,$(NO_HDF5))
$(call insist,FORTRAN,$(LOP2_WHY_NO_FORTRAN))

# Cargo's builds read these two.
export MPICC LOP2_DEFAULT_HDF5
FEATURES := $(strip $(if $(LOP2_HAVE_MPI),mpi) $(if $(LOP2_HAVE_HDF5),hdf5))
# Cargo does not notice a change of MPI, so each has a target directory.
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)/$(LOP2_FLAVOUR)
CARGO_OPTIONS = --target-dir $(TARGET_DIR) $(CARGO_FLAGS)
