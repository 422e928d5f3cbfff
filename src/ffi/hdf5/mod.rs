//! `op_hdf5.h`.
