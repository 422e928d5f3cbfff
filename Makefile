# The one entry point to build, test and install lop2. `make help` lists the targets and settings.
.DEFAULT_GOAL := all

include mk/settings.mk
include mk/config.mk
include mk/library.mk
include mk/fortran.mk
include mk/checks.mk
include mk/fuzz.mk
include mk/bench.mk
include mk/bundle.mk
include mk/goals.mk
include mk/install.mk

.PHONY: all clean deps help FORCE
all: prefix

deps:
	mk/deps.sh

clean:
	rm -rf $(BUILD) target

define HELP
Targets
  make                  the library and the lop2 command, in $(BUILD)/, laid out as an installed prefix
  make deps             install what the CPU and MPI variants need (Debian and Ubuntu; uses sudo)
  make run              solve a small airfoil
  make airfoil_V        $(BUILD)/bin/airfoil_V, and likewise euler_V, shallow_V, poisson_V, dg_V and heat_V, for V in
                        $(SERIAL_VARIANTS), each also with the prefix mpi_
  make airfoil_fortran_V  the same airfoil in Fortran
  make cubed_sphere_V   a solver on blocks, with operators for its boundaries; likewise multigrid_V and three_blocks_V
  make test             the Rust tests, then the C, C++ and Fortran programs on every back end
  make test-ffi         those programs alone; TEST_ARGS='-k WORD' builds and runs only some
  make test-long        the same, with the slow cases, a brief make fuzz, and make test-mpich: the MPI cases with MPICH
  make fuzz             fuzz each parser for FUZZ_SECONDS=$(FUZZ_SECONDS)
  make lint             formatting, clippy, the generated headers, the direction of imports, ruff and mypy
  make bench            each loop against the memory floor, and against the executables in PEER_BIN
  make test-gpu-bundle  $(BUNDLE).tar.xz: the tests and benchmark, for a machine without cargo
  make install          into PREFIX, under DESTDIR if that is set; make uninstall undoes it
  make dist             $(DIST), the source package
  make clean

Settings, with their present values
  PREFIX=$(PREFIX)
  BUILD=$(BUILD)
  MPI=$(if $(LOP2_HAVE_MPI),yes,no)  (MPICC=$(MPICC) and MPICXX=$(MPICXX) choose which)
  HDF5=$(if $(LOP2_HAVE_HDF5),yes  ($(LOP2_DEFAULT_HDF5); HDF5_DIR chooses another),no)
  FORTRAN=$(if $(LOP2_HAVE_FORTRAN),yes,no)  (FC=$(FC)  MPIFC=$(MPIFC)  FFLAGS=$(FFLAGS))
  CXX=$(CXX)  CXXFLAGS=$(CXXFLAGS)  ARCH_FLAGS=$(ARCH_FLAGS)
  TEST_ARGS and BENCH_ARGS go to pytest and bench/run.py, which have --help
endef

help:
	@: $(info $(HELP))

# For scripts: `make -s print-NAME` prints a variable.
print-%:
	@echo $(call quote,$($*))
