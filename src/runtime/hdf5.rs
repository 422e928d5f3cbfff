//! Declaring from HDF5 files, and writing to them.
