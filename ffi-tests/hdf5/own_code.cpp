// A program that uses HDF5 itself, between OP2's calls, finds the library as it left it.
#include <hdf5.h>

#include "op_lib_cpp.h"

#include "ring.h"

#if defined(H5_HAVE_PARALLEL) || defined(USE_MPI)
#include <mpi.h>
#endif

#if defined(H5_HAVE_PARALLEL) && defined(USE_MPI)
// MPI's profiling interface shows whether reads are collective.
static int collective_reads = 0;

int MPI_File_read_at_all(MPI_File file, MPI_Offset at, void *data, int count, MPI_Datatype type, MPI_Status *status) {
  collective_reads++;
  return PMPI_File_read_at_all(file, at, data, count, type, status);
}
#endif

static herr_t count_error(hid_t, void *count) { return ++*static_cast<int *>(count), 0; }

static void check_x(const char *name) {
  std::vector<double> x(2 * ring::nodes);
  const hid_t file = H5Fopen(name, H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, "x", H5P_DEFAULT);
  CHECK(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, x.data()) >= 0);
  CHECK(x == ring::table<double>(0, ring::nodes, 2, ring::x));
  CHECK(H5Dclose(dataset) >= 0 && H5Fclose(file) >= 0);
}

// Rank 0 keeps a file open for writing while OP2 adds to it and reads from it.
static void share_an_open_file(op_dat x) {
  const hid_t file = op_is_root() ? H5Fcreate("shared.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT) : 0;
  op_fetch_data_hdf5_file(x, "shared.h5");
  op_fetch_data_hdf5_file_path(op_decl_dat_hdf5(x->set, 2, "double", "shared.h5", "x"), "second.h5", "x");
  if (!op_is_root()) return;
  CHECK(H5Lexists(file, "x", H5P_DEFAULT) > 0 && H5Fclose(file) >= 0);
  check_x("shared.h5");
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const char *mesh = argv[1];
  int errors = 0;
  H5Eset_auto2(H5E_DEFAULT, count_error, &errors);
  const hid_t held = H5Fopen(mesh, H5F_ACC_RDONLY, H5P_DEFAULT);

  op_set nodes = op_decl_set_hdf5(mesh, "nodes");
  op_dat x = op_decl_dat_hdf5(nodes, 2, "double", mesh, "x");
  CHECK(!op_decl_dat_hdf5(nodes, 2, "double", mesh, "absent/x"));
  op_dump_to_hdf5("first.h5");
  check_x("first.h5");

  CHECK(errors == 0 && H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) == 1);
  CHECK(H5Dopen2(held, "absent", H5P_DEFAULT) < 0 && errors == 1);
  CHECK(H5Fclose(held) >= 0 && H5close() >= 0);

  op_fetch_data_hdf5_file(x, "second.h5");
  share_an_open_file(x);
#if defined(H5_HAVE_PARALLEL) && defined(USE_MPI)
  CHECK(collective_reads > 0);
#elif defined(H5_HAVE_PARALLEL)
  int started = 0;
  MPI_Initialized(&started);
  CHECK(!started);
#endif
  op_exit();
  check_x("second.h5");
}
