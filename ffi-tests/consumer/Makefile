# A user's Makefile in upstream's style, which test_install.py builds against an installed lop2.
include $(OP2_INSTALL_PATH)/../makefiles/common.mk

APP_NAME := two_files
APP_SRC := main.cpp loops/main.cpp
APP_INC := -I kernels -DFACTOR=3
VARIANT_FILTER := openmp
include $(OP2_INSTALL_PATH)/../makefiles/c_app.mk

APP_NAME := heat
APP_SRC := heat.cpp
VARIANT_FILTER := seq mpi_%seq
VARIANT_FILTER_OUT := mpi_seq
APP_EXTRA_TRANSLATOR_FLAGS += --force_soa
include $(OP2_INSTALL_PATH)/../makefiles/c_app.mk

# And a rule from before those makefiles.
all: heat_by_hand
heat_by_hand: heat.cpp
	$(CXX) -I$(OP2_INSTALL_PATH)/c/include $< -L$(OP2_INSTALL_PATH)/lib -lop2_seq -o $@
