// A dat of more than 2 GiB is declared on one rank, moved to the other, fetched and written.
#include <vector>

#include "op_seq.h"

#include "op_lib_mpi.h"

static const int dim = 256, elements = 1100000;

static void check(bool holds, const char *what) {
  if (!holds) {
    printf("wrong: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static bool counts_up(const std::vector<double> &values) {
  for (size_t i = 0; i < values.size(); i++)
    if (values[i] != i)
      return false;
  return true;
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const int declared = op_is_root() ? elements : 0;
  op_set set = op_decl_set(declared, "set");
  std::vector<double> values(size_t(declared) * dim);
  for (size_t i = 0; i < values.size(); i++)
    values[i] = i;
  op_dat dat = op_decl_dat(set, dim, "double", values.data(), "huge");
  values = std::vector<double>();

  // All but one element in a hundred move, so that one message is above 2 GiB too.
  std::vector<int> owners(declared);
  for (int i = 0; i < declared; i++)
    owners[i] = i % 100 != 0;
  op_partition("EXTERNAL", "", set, NULL, op_decl_dat(set, 1, "int", owners.data(), "owners"));
  check(op_is_root() || size_t(set->size) * dat->size > 1ul << 31, "the second rank's size");

  op_print_dat_to_binfile(dat, "huge.bin");
  values.resize(size_t(declared) * dim);
  op_fetch_data(dat, values.data());
  check(counts_up(values), "the fetched values");

  if (op_is_root()) {
    FILE *file = fopen("huge.bin", "rb");
    int header[2];
    check(file && fread(header, sizeof header, 1, file) == 1 && header[0] == elements && header[1] == dim, "the header");
    memset(values.data(), 0, values.size() * sizeof(double));
    check(fread(values.data(), sizeof(double), values.size(), file) == values.size() && fgetc(file) == EOF, "the size");
    check(counts_up(values), "the written values");
    fclose(file);
    remove("huge.bin");
  }
  op_exit();
}
