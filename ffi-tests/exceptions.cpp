// An exception from a kernel reaches the caller of op_par_loop, and the library goes on. test_exceptions.py has the modes.
#include <atomic>
#include <numeric>
#include <stdexcept>

#include "support/whole.h"

using namespace whole;

namespace {

// From `first_bad` on, every `bad_step`-th element throws.
int first_bad, bad_step;
bool is_bad(int element) { return element >= first_bad && (element - first_bad) % bad_step == 0; }

struct BadCell : std::runtime_error {
  int element;
  explicit BadCell(int element) : std::runtime_error("negative density"), element(element) {}
};

// One that throws gets as far as its first value.
void advance(const int *number, double *state, ll *sum) {
  state[0] += 1;
  if (is_bad(*number)) throw BadCell(*number);
  state[1] += 1;
  *sum += *number;
}

// This one runs in lanes, which an element that throws leaves.
void spread(const int *number, double *a, double *b) {
  if (is_bad(*number)) throw *number;
  *a += 1, *b += 1;
}

void gather(const double *a, const double *b, double *total) { *total += *a + *b; }

bool is_set(const char *variable) { return getenv(variable) && *getenv(variable) == '1'; }
// On one rank, these modes run all elements.
bool goes_on() { return is_set("LOP2_REPRODUCIBLE") || is_set("LOP2_RENUMBER"); }
bool stops_at_once() { return ranks() == 1 && !goes_on() && is_set("OMP_NUM_THREADS"); }

template <class T> T over_ranks(T value, [[maybe_unused]] bool least) {
#ifdef USE_MPI
  long long wide = value;
  MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_LONG, least ? MPI_MIN : MPI_SUM, OP_MPI_WORLD);
  value = T(wide);
#endif
  return value;
}

struct Mesh : Grid {
  op_dat number = numbered();

  op_dat numbered() const {
    std::vector<int> numbers(edges.count + 1);
    std::iota(numbers.begin(), numbers.end(), edges.first);
    return op_decl_dat(edges.handle, 1, "int", numbers.data(), "number");
  }
};

void a_direct_loop_stops_where_it_throws(Mesh &mesh) {
  op_dat state = op_decl_dat_temp(mesh.edges.handle, 2, "double", static_cast<double *>(nullptr), "state");
  ll sum = 0;
  int thrower = mesh.edges.size;
  try {
    op_par_loop(advance, "advance", mesh.edges.handle, op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(state, -1, OP_ID, 2, "double", OP_RW), op_arg_gbl(&sum, 1, "ll", OP_INC));
  } catch (const BadCell &bad) {
    CHECK(std::string(bad.what()) == "negative density" && is_bad(bad.element));
    thrower = bad.element;
  }
  const bool is_in_order = ranks() == 1 || is_set("LOP2_REPRODUCIBLE") || bad_step > mesh.edges.size;
  CHECK(is_in_order ? over_ranks(thrower, true) == MIN(first_bad, mesh.edges.size) : over_ranks(thrower, true) < mesh.edges.size);

  std::vector<double> found(2 * mesh.edges.count + 1);
  op_fetch_data(state, found.data());
  ll expected_sum = 0;
  for (int at = 0; at < mesh.edges.count; ++at) {
    const int element = mesh.edges.first + at;
    const bool started = found[2 * at] == 1, finished = found[2 * at + 1] == 1;
    CHECK(started || found[2 * at] == 0);
    CHECK(finished == (started && !is_bad(element)));
    if (is_set("LOP2_REPRODUCIBLE") || (ranks() == 1 && element <= first_bad)) CHECK(started);
    if (stops_at_once() && element > first_bad) CHECK(!started);
    expected_sum += finished ? element : 0;
  }
  CHECK(sum == over_ranks(expected_sum, false));
  op_free_dat_temp(state);
}

// The next loop must see all that this one has written, in halos too.
void an_indirect_loop_throws_on_the_owner(Mesh &mesh) {
  op_dat load = op_decl_dat_temp(mesh.nodes.handle, 1, "double", static_cast<double *>(nullptr), "load");
  int thrower = mesh.edges.size;
  try {
    op_par_loop(spread, "spread", mesh.edges.handle, op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(load, 0, mesh.ends.handle, 1, "double", OP_INC), op_arg_dat(load, 1, mesh.ends.handle, 1, "double", OP_INC));
  } catch (int element) {
    thrower = element;
  }
  if (ranks() == 1 || bad_step > mesh.edges.size) {
    CHECK(over_ranks(thrower, true) == MIN(first_bad, mesh.edges.size));
    CHECK(over_ranks(int(thrower < mesh.edges.size), false) == (first_bad < mesh.edges.size));
  }
  std::vector<double> loads(mesh.nodes.size);
  op_fetch_data_idx(load, loads.data(), 0, mesh.nodes.size - 1);
  if (stops_at_once()) CHECK(std::accumulate(loads.begin(), loads.end(), 0.0) == 2 * thrower);
  double total = 0, expected = 0;
  for (int edge = 0; edge < mesh.edges.size; ++edge) expected += loads[mesh.ends(edge, 0)] + loads[mesh.ends(edge, 1)];
  op_par_loop(gather, "gather", mesh.edges.handle, op_arg_dat(load, 0, mesh.ends.handle, 1, "double", OP_READ),
              op_arg_dat(load, 1, mesh.ends.handle, 1, "double", OP_READ), op_arg_gbl(&total, 1, "double", OP_INC));
  CHECK(total == expected);
  op_free_dat_temp(load);
}

std::atomic<int> alive;
struct Counted {
  Counted() { ++alive; }
  Counted(const Counted &) { ++alive; }
  ~Counted() { --alive; }
};

void every_exception_is_destroyed(Mesh &mesh) {
  int caught = 0;
  try {
    op_par_loop([](const int *) { throw Counted(); }, "throws", mesh.edges.handle, op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ));
  } catch (const Counted &) {
    caught = alive;
  }
  CHECK(over_ranks(caught, false) > 0 && caught <= 1 && alive == 0);
}

} // namespace

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  Mesh mesh;
  op_partition("RANDOM", NULL, mesh.nodes.handle, NULL, NULL);
  if (argc > 1) {
    first_bad = 5, bad_step = 1 << 30;
    ll sum = 0;
    op_dat state = op_decl_dat_temp(mesh.edges.handle, 2, "double", static_cast<double *>(nullptr), "state");
    op_par_loop(advance, "advance", mesh.edges.handle, op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(state, -1, OP_ID, 2, "double", OP_RW), op_arg_gbl(&sum, 1, "ll", OP_INC));
  }
  // One element; one in each thread's share; all from the middle on; none.
  for (const auto &[first, step] : {std::pair{3001, 1 << 30}, {37, 700}, {2000, 1}, {1 << 30, 1 << 30}}) {
    first_bad = first, bad_step = step;
    a_direct_loop_stops_where_it_throws(mesh);
    an_indirect_loop_throws_on_the_owner(mesh);
  }
  every_exception_is_destroyed(mesh);
  op_exit();
}
