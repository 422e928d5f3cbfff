# A user's Makefile in upstream's style, which test_install_fortran.py builds against an installed lop2.
include $(OP2_INSTALL_PATH)/../makefiles/common.mk

APP_NAME := sum
APP_SRC := constants.F90 kernels.f90 main.F90
APP_EXTRA_FLAGS := -Ikernels -DFACTOR=3
APP_EXTRA_TRANSLATOR_FLAGS := --consts-module constants.F90
VARIANT_FILTER := seq openmp mpi_genseq
include $(OP2_INSTALL_PATH)/../makefiles/f_app.mk
