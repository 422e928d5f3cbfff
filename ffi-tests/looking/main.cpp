// A program on a shuffled ring that looks at its arrays, and must find them in the declared order: `main WHEN`.
// LOOKS is 0 if only its plugin does, 1 if it keeps no pointer, and 2 if it does.
#include <dlfcn.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "op_seq.h"

#define EXPECT(condition) \
  if (!(condition)) printf("line %d fails\n", __LINE__), exit(1)

static const int size = 6000;
static std::vector<int> entries(2 * size), expected(size);
static op_set nodes, edges;
static op_map ends;
static op_dat value;

void bump(int *a, int *b) { *a += 1, *b += 2; }
void lower_end(const int *a, const int *b, int *is_first) { *is_first = a < b; }
void tell(const int *number) {
  if (*number % 1000 == 0) printf("%d ", *number);
}

static void steps(int count) {
  for (int step = 0; step < count; ++step) {
    op_par_loop(bump, "bump", edges, op_arg_dat(value, 0, ends, 1, "int", OP_INC), op_arg_dat(value, 1, ends, 1, "int", OP_INC));
    for (int &sum : expected) sum += 3;
  }
}

#if LOOKS == 0
static void look() {
  void *plugin = dlopen("./libplugin.so", RTLD_NOW);
  EXPECT(reinterpret_cast<bool (*)(op_map, const int *)>(dlsym(plugin, "has_entries"))(ends, entries.data()));
}
#else
static void look() {
  for (int node = 0; node < size; ++node) EXPECT(reinterpret_cast<int *>(value->data)[node] == expected[node]);
  for (int at = 0; at < 2 * size; ++at) EXPECT(ends->map[at] == entries[at]);
  reinterpret_cast<int *>(value->data)[7] = expected[7] = -1;
}
#endif

#if LOOKS == 2
static const int *kept;
void peek(const int *number, int *out) { *out = ends->map[2 * *number]; }
#endif

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const std::string when = argv[1];
  std::vector<int> name(size), place(size), fetched(size);
  std::iota(expected.begin(), expected.end(), 0);
  name = place = expected;
  std::shuffle(name.begin(), name.end(), std::mt19937(1));
  std::shuffle(place.begin(), place.end(), std::mt19937(2));
  for (int at = 0; at < 2 * size; ++at) entries[at] = name[(place[at / 2] + at % 2) % size];
  nodes = op_decl_set(size, "nodes"), edges = op_decl_set(size, "edges");
  ends = op_decl_map(edges, nodes, 2, entries.data(), "ends");
  value = op_decl_dat(nodes, 1, "int", expected.data(), "value");
  op_dat number = op_decl_dat(edges, 1, "int", expected.data(), "number"), out = op_decl_dat(edges, 1, "int", name.data(), "out");

  if (when == "first") look();
  steps(2);
  if (when == "once") look(), steps(600);
  for (int round = 0; when == "often" && round < 100; ++round) look(), steps(4);
  if (when == "printing") op_par_loop(tell, "tell", edges, op_arg_dat(number, -1, OP_ID, 1, "int", OP_READ));
  if (when == "addresses") {
    op_par_loop(lower_end, "lower_end", edges, op_arg_dat(value, 0, ends, 1, "int", OP_READ),
                op_arg_dat(value, 1, ends, 1, "int", OP_READ), op_arg_dat(out, -1, OP_ID, 1, "int", OP_WRITE));
    op_fetch_data(out, fetched.data());
    for (int edge = 0; edge < size; ++edge) EXPECT(fetched[edge] == (entries[2 * edge] < entries[2 * edge + 1]));
  }
#if LOOKS == 2
  if (when == "keeps") {
    kept = reinterpret_cast<int *>(value->data);
    steps(600);
    EXPECT(std::equal(expected.begin(), expected.end(), kept));
  }
  if (when == "in-a-kernel") {
    op_par_loop(peek, "peek", edges, op_arg_dat(number, -1, OP_ID, 1, "int", OP_READ), op_arg_dat(out, -1, OP_ID, 1, "int", OP_WRITE));
    op_fetch_data(out, fetched.data());
    for (int edge = 0; edge < size; ++edge) EXPECT(fetched[edge] == entries[2 * edge]);
  }
#endif
  if (when == "last") look();
  op_fetch_data(value, fetched.data());
  EXPECT(fetched == expected);
  op_exit();
}
