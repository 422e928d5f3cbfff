// A program that treats the structures as its own: it swaps, replaces, frees and writes to the arrays on its handles.
// test_structs.py names what it does.
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "support/whole.h"

using whole::Dat;
using whole::Grid;

void pass_on(const double *from, double *to) { *to += *from; }
void wrap(double *value) { *value = int(*value + 1) % 19; }
void copy(const double *from, double *to) { *to = *from; }
void stir(double *a, double *b) { *a += 1, *b += 2; }
void touch(double *) {}
void count(const double *, double *elements) { *elements += 1; }

double *values_of(op_dat dat) { return reinterpret_cast<double *>(dat->data); }
int rows_of(op_set set) { return set->size + set->exec_size + set->nonexec_size; }

// Each step does the same to the library's arrays and to the whole copies.
struct Problem : Grid {
  Dat<double> x{nodes, 1, "double", "x"}, y{nodes, 1, "double", "y"}, z{nodes, 1, "double", "z"};
  std::vector<int> declared_numbers = numbers();
  op_dat number = op_decl_dat(nodes.handle, 1, "int", declared_numbers.data(), "number");

  std::vector<int> numbers() const {
    std::vector<int> numbers;
    for (int n = 0; n < nodes.count; ++n) numbers.push_back(nodes.first + n);
    return numbers;
  }
  int declared(int row) const { return reinterpret_cast<const int *>(number->data)[row]; }
  int owned() const { return nodes.handle->size; }
  size_t bytes() const { return sizeof(double) * rows_of(nodes.handle); }
  int map_entries() const { return 2 * (edges.handle->size + edges.handle->exec_size); }
  void partition() { op_partition("RANDOM", NULL, nodes.handle, NULL, NULL); }
  void check() { x.check(), y.check(), z.check(); }

  void step(Dat<double> &dat) {
    op_par_loop(wrap, "wrap", nodes.handle, op_arg_dat(dat.handle, -1, OP_ID, 1, "double", OP_RW));
    for (double &value : dat.values) wrap(&value);
  }

  void pass(Dat<double> &from, Dat<double> &to) {
    op_par_loop(pass_on, "pass_on", edges.handle, op_arg_dat(from.handle, 0, ends.handle, 1, "double", OP_READ),
                op_arg_dat(to.handle, 1, ends.handle, 1, "double", OP_INC));
    for (int e = 0; e < edges.size; ++e) pass_on(from[ends(e, 0)], to[ends(e, 1)]);
    step(to);
  }

  // It needs colours on every back end.
  void stir_ends(Dat<double> &dat) {
    op_par_loop(stir, "stir", edges.handle, op_arg_dat(dat.handle, 0, ends.handle, 1, "double", OP_RW),
                op_arg_dat(dat.handle, 1, ends.handle, 1, "double", OP_RW));
    for (int e = 0; e < edges.size; ++e) stir(dat[ends(e, 0)], dat[ends(e, 1)]);
    step(dat);
  }

  void check_array(const double *array, Dat<double> &dat) {
    for (int row = 0; row < owned(); ++row) CHECK(array[row] == *dat[declared(row)]);
  }

  // Writes the owned rows only.
  void fill(double *array, Dat<double> &dat, int seed) {
    for (int n = 0; n < nodes.size; ++n) *dat[n] = whole::scramble(n + seed, 19);
    for (int row = 0; row < owned(); ++row) array[row] = *dat[declared(row)];
  }

  void turn_edges(int *table) {
    for (int at = 0; at < map_entries(); at += 2) std::swap(table[at], table[at + 1]);
    for (int e = 0; e < edges.size; ++e) std::swap(ends.entries[2 * e], ends.entries[2 * e + 1]);
  }
};

void swap_with_a_temporary(Problem &p, Dat<double> &dat) {
  op_dat next = op_decl_dat_temp(p.nodes.handle, 1, "double", static_cast<double *>(NULL), "next");
  op_par_loop(copy, "copy", p.nodes.handle, op_arg_dat(dat.handle, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(next, -1, OP_ID, 1, "double", OP_WRITE));
  std::swap(next->data, dat.handle->data);
  CHECK(op_free_dat_temp(next) == 1);
}

void lend_a_vector(Problem &p, Dat<double> &dat, Dat<double> &other, int seed) {
  std::vector<double> mine(rows_of(p.nodes.handle));
  const std::vector<double> before = dat.values;
  char *const libraries = dat.handle->data;
  p.fill(mine.data(), dat, seed);
  dat.handle->data = reinterpret_cast<char *>(mine.data());
  p.pass(dat, other), p.step(dat);
  p.check_array(mine.data(), dat);
  dat.handle->data = libraries;
  dat.values = before;
}

void share_an_array(Problem &p, Dat<double> &dat, Dat<double> &shown) {
  const std::vector<double> before = dat.values;
  char *const own = dat.handle->data;
  dat.handle->data = shown.handle->data;
  dat.values = shown.values;
  p.step(dat);
  shown.values = dat.values;
  shown.check();
  shown.handle->dirtybit = 1;
  dat.handle->data = own;
  dat.values = before;
}

void change_something(Problem &p, std::mt19937 &random) {
  Dat<double> *dats[] = {&p.x, &p.y, &p.z};
  std::shuffle(dats, dats + 3, random);
  Dat<double> &a = *dats[0], &b = *dats[1], &c = *dats[2];
  const int seed = int(random() % 1000);
  switch (random() % 13) {
  case 0: std::swap(a.handle->data_d, b.handle->data_d); [[fallthrough]];
  case 1: std::swap(a.handle->data, b.handle->data), std::swap(a.values, b.values); break;
  case 2:
    std::swap(a.handle->data, b.handle->data), std::swap(b.handle->data, c.handle->data);
    std::swap(a.values, b.values), std::swap(b.values, c.values);
    break;
  case 3: std::swap(*a.handle, *b.handle), std::swap(a.values, b.values); break;
  case 4: swap_with_a_temporary(p, a); break;
  case 5: lend_a_vector(p, a, b, seed); break;
  case 6: share_an_array(p, a, b); break;
  case 7: {
    double *fresh = static_cast<double *>(malloc(p.bytes() + 1));
    p.fill(fresh, a, seed);
    free(a.handle->data);
    a.handle->data = reinterpret_cast<char *>(fresh);
    break;
  }
  case 8:
    a.handle->data = static_cast<char *>(realloc(a.handle->data, p.bytes() + 8 * seed + 1));
    a.handle->dirtybit = 1;
    break;
  case 9: p.fill(values_of(a.handle), a, seed), a.handle->dirtybit = 1; break;
  case 10: p.turn_edges(p.ends.handle->map); break;
  case 11: {
    int *fresh = static_cast<int *>(malloc(sizeof(int) * p.map_entries() + 1));
    std::copy_n(p.ends.handle->map, p.map_entries(), fresh);
    p.turn_edges(fresh);
    free(p.ends.handle->map);
    p.ends.handle->map = fresh;
    break;
  }
  default: p.check_array(values_of(a.handle), a);
  }
}

void at_random() {
  Problem p;
  std::swap(p.x.handle->data, p.y.handle->data), std::swap(p.x.values, p.y.values);
  p.partition();
  std::mt19937 random(13);
  for (int round = 0; round < 60; ++round) {
    change_something(p, random);
    if (round % 2) change_something(p, random);
    if (round % 7 == 0) p.check();
    round % 3 ? p.pass(p.x, p.y) : p.pass(p.z, p.x);
    if (round % 20 == 0) p.stir_ends(p.z);
    if (round == 40) op_renumber(p.ends.handle);
    if (round == 50) p.partition();
  }
  p.check();
  // What the program has freed, the library must leave alone.
  free(p.z.handle->data);
  p.z.handle->data = NULL;
}

// The system and other threads use a pointer that was taken before the loops.
void keep_a_pointer() {
  Problem p;
  p.partition();
  double *const kept = values_of(p.y.handle);
  const ssize_t bytes = sizeof(double) * p.owned();
  std::vector<double> copied(p.owned());
  FILE *file = tmpfile();
  p.pass(p.x, p.y);
  CHECK(pwrite(fileno(file), kept, bytes, 0) == bytes && pread(fileno(file), copied.data(), bytes, 0) == bytes);
  p.check_array(copied.data(), p.y);

  const std::vector<double> saved = p.y.values;
  p.step(p.y);
  CHECK(pread(fileno(file), kept, bytes, 0) == bytes);
  p.y.values = saved;
  p.y.handle->dirtybit = 1;
  p.pass(p.y, p.z);
  fclose(file);

  // A loop that only declares a write is a way to have the halo renewed.
  p.fill(kept, p.y, 7);
  op_par_loop(touch, "touch", p.nodes.handle, op_arg_dat(p.y.handle, -1, OP_ID, 1, "double", OP_RW));
  p.pass(p.y, p.z);

  std::vector<std::thread> readers;
  for (int reader = 0; reader < 4; ++reader)
    readers.emplace_back([&] { CHECK(p.z.handle->dim == 1 && p.z.handle->name[0] == 'z'), p.check_array(values_of(p.z.handle), p.z); });
  for (std::thread &reader : readers) reader.join();
  p.check();
}

// Reading a handle's other fields costs no copy.
void read_other_fields() {
  Problem p;
  for (int round = 0; round < 3; ++round) {
    p.step(p.x);
    CHECK(p.x.handle->dim == 1 && p.x.handle->data_d && p.x.handle->set == p.nodes.handle && p.x.handle->dirty_hd == 2);
  }
  std::swap(p.x.handle->data_d, p.y.handle->data_d), std::swap(p.x.values, p.y.values);
  p.pass(p.y, p.x);
  CHECK(p.x.handle->dirty_hd == 2);
  p.check();
}

op_dat table;
void look_up(double *value) { *value = values_of(table)[0]; }

void read_in_a_kernel() {
  Problem p;
  table = p.x.handle;
  p.step(p.x);
  op_par_loop(look_up, "look_up", p.nodes.handle, op_arg_dat(p.y.handle, -1, OP_ID, 1, "double", OP_WRITE));
  std::fill(p.y.values.begin(), p.y.values.end(), *p.x[0]);
  p.check();
}

// The new entries collide where the old ones did not.
void rewire() {
  Problem p;
  int *const kept = p.ends.handle->map;
  for (int round = 0; round < 4; ++round) {
    p.stir_ends(p.x), p.pass(p.x, p.y);
    for (int at = 0; at < p.map_entries(); ++at) kept[at] = p.ends.entries[at] = whole::scramble(at + round, round % 2 ? 5 : 1900);
  }
  Problem other;
  std::swap(p.ends.handle->map, other.ends.handle->map), std::swap(p.ends.entries, other.ends.entries);
  p.stir_ends(p.x), other.stir_ends(other.x);
  p.check(), other.check();
}

// On several ranks `map` is still NULL, and a table there has global entries.
void replace_before_partition() {
  Problem p;
  std::reverse(p.ends.entries.begin(), p.ends.entries.end());
  int *table = static_cast<int *>(malloc(2 * sizeof(int) * p.edges.count + 1));
  std::copy_n(p.ends.entries.data() + 2 * p.edges.first, 2 * p.edges.count, table);
  free(p.ends.handle->map);
  p.ends.handle->map = table;
  whole::Map later(p.nodes, p.nodes, 1, "later", [](int row, int) { return row; });
  CHECK(p.ends.handle->map == table);
  p.partition();
  p.pass(p.x, p.y);
  p.check();
}

void shorten_a_set() {
  Problem p;
  for (int size : {10, p.nodes.size, 0, 1000}) {
    double elements = 0;
    p.nodes.handle->size = size;
    op_par_loop(count, "count", p.nodes.handle, op_arg_dat(p.x.handle, -1, OP_ID, 1, "double", OP_READ),
                op_arg_gbl(&elements, 1, "double", OP_INC));
    CHECK(elements == size);
    op_par_loop(wrap, "wrap", p.nodes.handle, op_arg_dat(p.x.handle, -1, OP_ID, 1, "double", OP_RW));
    for (int n = 0; n < size; ++n) wrap(p.x[n]);
  }
  p.nodes.handle->size = p.nodes.size;
  p.check();
}

void declare_late() {
  Problem p;
  for (int round = 0; round < 2; ++round) {
    round ? op_renumber(p.ends.handle) : p.partition();
    Dat<double> late(p.nodes, 1, "double", round ? "a" : "b");
    Dat<int> wide(p.edges, 3, "int", "wide");
    op_dat zeros = op_decl_dat(p.nodes.handle, 1, "double", static_cast<double *>(NULL), "zeros");
    CHECK(std::count(values_of(zeros), values_of(zeros) + p.owned(), 0) == p.owned());
    p.check_array(values_of(late.handle), late);
    p.pass(late, p.y);
    late.check(), wide.check(), p.check();
    // A new dat needs no dirty bit.
    late.handle = op_decl_dat_temp(p.nodes.handle, 1, "double", static_cast<double *>(NULL), "temporary");
    p.fill(values_of(late.handle), late, round);
    p.pass(late, p.y);
    p.check();
    op_free_dat_temp(late.handle);
  }
}

// There are more maps than can be guarded, and the last is edited.
void declare_many() {
  std::vector<op_map> maps;
  std::vector<op_dat> dats;
  int entries[] = {0, 1, 2, 3};
  double values[4] = {};
  for (int block = 0; block < 9000; ++block) {
    const op_set nodes = op_decl_set(4, "nodes");
    maps.push_back(op_decl_map(op_decl_set(2, "edges"), nodes, 2, entries, "ends"));
    dats.push_back(op_decl_dat(nodes, 1, "double", values, "x"));
  }
  for (int round = 0; round < 2; ++round) {
    op_par_loop(stir, "stir", maps.back()->from, op_arg_dat(dats.back(), 0, maps.back(), 1, "double", OP_RW),
                op_arg_dat(dats.back(), 1, maps.back(), 1, "double", OP_RW));
    CHECK(values_of(dats.back())[0] == 1 + 2 * round && values_of(dats.back())[2] == 1);
    maps.back()->map[2] = 0;
  }
  CHECK(OP_map_index == 9000 && OP_map_list[8999] == maps.back() && maps.back()->to == OP_set_list[maps.back()->to->index]);
}

void on_fault(int, siginfo_t *info, void *) {
  const char text[] = "the program's handler\n";
  _exit(write(1, text, sizeof text - 1) > 0 && info->si_addr == reinterpret_cast<void *>(8) ? 42 : 1);
}

// The handler comes after the library's, and has a stack of its own.
void crash(bool handled) {
  Problem p;
  p.step(p.x);
  static char stack[1 << 16];
  const stack_t alternate = {stack, 0, sizeof stack};
  struct sigaction action = {}, before = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (handled) CHECK(!sigaltstack(&alternate, NULL) && !sigaction(SIGSEGV, &action, &before) && before.sa_handler == SIG_DFL);
  p.check_array(values_of(p.x.handle), p.x);
  CHECK(p.ends.handle->map[1] == p.ends(0, 1));
  puts("the arrays are right"), fflush(stdout);
  volatile char *volatile nowhere = reinterpret_cast<char *>(8);
  *nowhere = 0;
}

// Rank 1 points its first core edge at the halo, or all ranks forget their exec halos.
void change_a_map_on_ranks(const std::string &how) {
  Problem p;
  op_partition("", "", NULL, NULL, NULL);
  p.pass(p.x, p.y);
  int *const table = p.ends.handle->map;
  const op_set nodes = p.nodes.handle, edges = p.edges.handle;
  if (how == "owned-rows-only") {
    for (int e = 0; e < edges->size; ++e) std::swap(table[2 * e], table[2 * e + 1]);
  } else if (whole::rank() == 1) {
    table[how == "read-halo" ? 0 : 1] = how == "outside" ? rows_of(nodes) : nodes->size;
  }
  if (how != "read-halo") return p.pass(p.x, p.y), p.check();
  p.step(p.x);
  Dat<double> seen(p.edges, 1, "double", "seen");
  op_par_loop(copy, "copy", edges, op_arg_dat(p.x.handle, 0, p.ends.handle, 1, "double", OP_READ),
              op_arg_dat(seen.handle, -1, OP_ID, 1, "double", OP_WRITE));
  for (int e = 0; e < edges->size; ++e) CHECK(values_of(seen.handle)[e] == *p.x[p.declared(table[2 * e])]);
}

void make_a_mistake(const std::string &mistake) {
  Problem p;
  Dat<double> wide(p.nodes, 4, "double", "wide");
  if (mistake == "short-array") std::swap(p.x.handle->data, wide.handle->data);
  if (mistake == "null-array") p.x.handle->data = NULL;
  if (mistake == "other-dim") p.x.handle->dim = 2;
  if (mistake == "longer-set") p.nodes.handle->size += 1;
  p.step(p.x);
}

int main(int argc, char **argv) {
  const std::string deed = argv[1];
  op_init(argc, argv, 1);
  if (deed == "at-random") at_random();
  else if (deed == "kept-pointer") keep_a_pointer();
  else if (deed == "before-partition") replace_before_partition();
  else if (deed == "late-dats") declare_late();
  else if (deed == "on-one-rank") rewire(), shorten_a_set(), read_in_a_kernel();
  else if (deed == "many") declare_many();
  else if (deed == "other-fields") read_other_fields();
  else if (deed == "crash" || deed == "handled-crash") crash(deed != "crash");
  else if (deed == "map") change_a_map_on_ranks(argv[2]);
  else make_a_mistake(deed);
  op_exit();
}
