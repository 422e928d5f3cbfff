// usage: writes KIND FILE [forever]
// Writes one of the kinds of file that replace an old one: once, or until it is killed.
#include <lop2.h>
#include <op_profile.h>

#include "wheel.h"

enum { DIM = 40 };

static void write_file(const char *kind, const char *file, op_dat dat) {
  if (!strcmp(kind, "text")) op_print_dat_to_txtfile(dat, file);
  else if (!strcmp(kind, "binary")) op_print_dat_to_binfile(dat, file);
  else if (!strcmp(kind, "hdf5")) op_dump_to_hdf5(file);
  else if (!strcmp(kind, "checkpoint")) lop2_checkpoint_save(file, 1, &dat, 0, NULL);
  else if (!strcmp(kind, "csv")) op_timings_to_csv(file);
  else if (!strcmp(kind, "json")) op_profile_output_json(file);
  else EXPECT(!"a known kind");
}

int main(int argc, char **argv) {
  EXPECT(argc >= 3);
  op_init(argc, argv, 0);
  op_profile_start("writes");
  const op_dat wide = op_decl_dat_temp_char(declare_wheel().nodes, DIM, "double", sizeof(double), "wide");
  op_profile_end();
  op_printf("before\n");
  do write_file(argv[1], argv[2], wide);
  while (argc > 3);
  op_printf("after\n");
  op_exit();
}
