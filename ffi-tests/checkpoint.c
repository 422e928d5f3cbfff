// usage: checkpoint save|load FILE [DIFFERENCE]
// Saves or loads two levels of a mesh whose sets, maps and dats share their names. A load checks every value.
#include <lop2.h>

#include "wheel.h"

enum { COARSE = 7, LEVELS = 2, DATS = 6 };

typedef struct {
  char letter;
  short count;
} Tag;

static const char *difference = "";
static bool differs(const char *how) { return strcmp(difference, how) == 0; }

// The bytes of a dat's rows as they are saved. All patterns occur, so doubles include NaNs with payloads.
static unsigned char byte_of(int dat, size_t at) { return (unsigned char)((at * 2654435761u >> 11) + 37 * dat); }

typedef struct {
  op_dat handle;
  Block rows;
} Dat;

static Dat declare_dat(int number, op_set set, Block rows, int dim, const char *type, int size, const char *name,
                       bool filled) {
  const size_t row_bytes = (size_t)dim * size;
  char *bytes = calloc(rows.count + 1, row_bytes);
  for (size_t at = 0; filled && at < rows.count * row_bytes; at++) bytes[at] = byte_of(number, rows.first * row_bytes + at);
  const Dat dat = {op_decl_dat_char(set, dim, type, size, bytes, name), rows};
  free(bytes);
  return dat;
}

static void expect_saved_values(int number, Dat dat) {
  const size_t row_bytes = dat.handle->size;
  unsigned char *bytes = calloc(dat.rows.count + 1, row_bytes);
  op_fetch_data_char(dat.handle, (char *)bytes);
  for (size_t at = 0; at < dat.rows.count * row_bytes; at++)
    EXPECT(bytes[at] == byte_of(number, dat.rows.first * row_bytes + at));
  free(bytes);
}

static op_map declare_ring(op_set nodes, int size, bool rewired) {
  const Block rows = my_block(size);
  int next[COARSE * 3 + 1];
  for (int n = 0; n < rows.count; n++) next[n] = (rows.first + n + 1) % size;
  if (rewired && rows.count > 0 && rows.first + rows.count == size) next[rows.count - 1] = 1;
  return op_decl_map(nodes, nodes, 1, next, "next");
}

static void declare(Dat *dats, bool filled) {
  const int sizes[LEVELS] = {3 * COARSE, COARSE + differs("size")};
  op_set nodes[LEVELS];
  op_map next[LEVELS];
  for (int level = 0; level < LEVELS; level++) {
    nodes[level] = op_decl_set(my_block(sizes[level]).count, "nodes");
    next[level] = declare_ring(nodes[level], sizes[level], level == 1 && differs("map"));
    dats[level] = declare_dat(level, nodes[level], my_block(sizes[level]), 2 + (level == 1 && differs("dim")),
                              differs("type") ? "ll" : "double", 8, "q", filled);
  }
  const Block fine = my_block(sizes[0]);
  dats[2] = declare_dat(2, nodes[0], fine, 2, "double:soa", 8, "q", filled);
  dats[3] = declare_dat(3, nodes[0], fine, 1, "Tag", sizeof(Tag), differs("name") ? "other" : "/a/../\"b\"\n\xc3\xa9.", filled);
  dats[4] = declare_dat(4, nodes[0], fine, 3, "bool", 1, "", filled);
  dats[5] = declare_dat(5, op_decl_set(0, "nothing"), (Block){0, 0}, 1, "float", 4, "index", filled);
  // Its size is the rank count, which is no matter as no saved dat has to do with it.
  op_decl_set(1, "ranks");
  if (differs("extra-map")) op_decl_map(nodes[0], nodes[1], 1, (int[3 * COARSE]){0}, "coarsen");
  if (!differs("unpartitioned")) op_partition(filled ? "RANDOM" : "PARMETIS", "KWAY", nodes[0], next[0], NULL);
}

static const double SAVED_TIMES[3] = {0.1, -0.0, 1e300};

static void save(const char *file) {
  Dat dats[DATS];
  declare(dats, true);
  int step = op_is_root() ? 42 : -1;
  const lop2_scalar scalars[] = {{"step", 1, "int", sizeof(int), &step},
                                 {"times/last", 3, "double", sizeof(double), (void *)SAVED_TIMES}};
  lop2_checkpoint_save(file, LOP2_ALL_DATS, NULL, 2, scalars);
  EXPECT(lop2_checkpoint_exists(file) && !lop2_checkpoint_exists("nowhere/absent.h5"));
}

static void load(const char *file) {
  Dat dats[DATS];
  declare(dats, false);
  int step = 0;
  double times[3] = {0};
  const lop2_scalar scalars[] = {
      {differs("twice") ? "step" : "times/last", 3 - differs("scalar-dim"), "double", sizeof(double), times},
      {differs("scalar") ? "stage" : "step", 1, "int", sizeof(int), differs("null") && op_is_root() ? NULL : &step}};
  if (differs("absent-rank") && !op_is_root()) op_exit();
  // The second "q" of the fine level, alone.
  if (differs("alone") || differs("list")) {
    lop2_checkpoint_load(file, differs("list") && !op_is_root() ? 0 : 1, &dats[2].handle, 0, NULL);
    expect_saved_values(2, dats[2]);
  }
  op_dat handles[DATS];
  for (int number = 0; number < DATS; number++) handles[number] = dats[number].handle;
  lop2_checkpoint_load(file, differs("all") ? LOP2_ALL_DATS : DATS, handles, 2, scalars);
  for (int number = 0; number < DATS; number++) expect_saved_values(number, dats[number]);
  EXPECT(step == 42 && memcmp(times, SAVED_TIMES, sizeof times) == 0);
}

int main(int argc, char **argv) {
  EXPECT(argc >= 3);
  if (argc > 3) difference = argv[3];
  op_init(argc, argv, 0);
  (strcmp(argv[1], "save") == 0 ? save : load)(argv[2]);
  op_exit();
}
