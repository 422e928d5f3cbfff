// See op_seq.h.
#include <dlfcn.h>
#include <fenv.h>
#include <string.h>

#include <algorithm>
#include <string>
#include <vector>

#include "op_seq.h"

using std::string;
using std::to_string;
using Bytes = std::vector<char>;

struct test_map {
  std::vector<int> entries;
};
struct test_dat {
  Bytes values;
  int row_bytes;
};

namespace {

const int map_dim = 4;
const lop2_loop_spec *specs;
int spec_count;

int random_below(int limit) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return int(state >> 33) % limit;
}

[[noreturn]] void fail(test_name name, const string &message) {
  fprintf(stderr, "the loop at line %d: %s\n", name.line, message.c_str());
  exit(1);
}

int size_of(const string &type) {
  return type == "bool" || type == "char" ? 1 : type == "short" ? 2 : type == "double" || type == "long" ? 8 : 4;
}

op_arg global(int kind, void *data, int dim, const char *type, int access) {
  return {{static_cast<char *>(data), nullptr, 0, 0, dim, 0, kind}, access, type, data ? size_t(dim) * size_of(type) : 0};
}

void run_plainly(test_kernel kernel, const void *closure, const op_arg *args, int count, int begin = 0, int end = edges) {
  for (int n = begin; n < end; n++) {
    void *pointers[64], *rows[64][map_dim];
    int indices[64];
    for (int i = 0; i < count; i++) {
      const lop2_binding &arg = args[i].binding;
      indices[i] = arg.map ? lop2::entry(arg, n) : n;
      for (int slot = 0; slot < arg.slots; slot++) rows[i][slot] = arg.map ? lop2::row(arg, lop2::entry(arg, n, slot)) : nullptr;
      pointers[i] = arg.kind == OP_ARG_IDX ? (void *)&indices[i] : arg.slots ? (void *)rows[i] : lop2::row(arg, indices[i]);
    }
    kernel(closure, pointers);
  }
}

std::vector<Bytes> snapshot(const op_arg *args, int count) {
  std::vector<Bytes> all;
  for (int i = 0; i < count; i++) all.emplace_back(args[i].binding.data, args[i].binding.data + args[i].bytes);
  return all;
}

template <class T> bool are_close(const Bytes &a, const Bytes &b, double tolerance) {
  const T *x = reinterpret_cast<const T *>(a.data()), *y = reinterpret_cast<const T *>(b.data());
  for (size_t i = 0; i < a.size() / sizeof(T); i++) {
    if (x[i] != y[i] && !(isnan(x[i]) && isnan(y[i])) && !(fabs(x[i] - y[i]) <= tolerance * (10 + fabs(x[i])))) return false;
  }
  return true;
}

// Only sums may differ, by the rounding of another order.
bool agree(const op_arg &arg, const Bytes &a, const Bytes &b) {
  const bool is_sum = arg.access == OP_INC && arg.binding.kind != OP_ARG_INFO;
  if (string(arg.type) == "double") return are_close<double>(a, b, is_sum ? 1e-12 : 0);
  if (string(arg.type) == "float") return are_close<float>(a, b, is_sum ? 1e-4 : 0);
  return a == b;
}

// Runs the plain kernel with one argument's values replaced by `start`, which its change must not get past. If what the
// translator says of the argument is true, that run and the argument's real values give the `expected` ones.
template <class T, class Run>
bool usage_holds(const lop2_usage &usage, const op_arg *args, int count, int position, const std::vector<Bytes> &before,
                 const std::vector<Bytes> &expected, Run run) {
  const T start = usage.change == LOP2_CHANGE_ADDS ? 0 : usage.change == LOP2_CHANGE_LOWERS ? 1e9 : -1e9;
  const size_t length = args[position].bytes / sizeof(T);
  T *values = reinterpret_cast<T *>(args[position].binding.data);
  for (int i = 0; i < count; i++) std::copy(before[i].begin(), before[i].end(), args[i].binding.data);
  std::fill_n(values, length, start);
  run();
  for (size_t at = 0; at < length; at++) {
    const T real = reinterpret_cast<const T *>(before[position].data())[at], got = values[at];
    if (usage.change == LOP2_CHANGE_ADDS) values[at] = real + got;
    else if (usage.change == LOP2_CHANGE_LOWERS) values[at] = std::min(real, got);
    else if (usage.change == LOP2_CHANGE_RAISES) values[at] = std::max(real, got);
    else values[at] = got == start ? real : got;
  }
  const std::vector<Bytes> actual = snapshot(args, count);
  for (int i = 0; i < count; i++) {
    op_arg arg = args[i];
    if (i == position && usage.change == LOP2_CHANGE_ADDS) arg.access = OP_INC;
    if (!(usage.followers >> i & 1) && !agree(arg, expected[i], actual[i])) return false;
  }
  return true;
}

template <class Run>
void check_usages(const lop2_loop_spec &spec, test_name name, const op_arg *args, const std::vector<Bytes> &before,
                  const std::vector<Bytes> &expected, Run run) {
  for (int i = 0; i < spec.nargs; i++) {
    const lop2_usage &usage = spec.args[i].usage;
    const auto is_same = [&](const op_arg &other) { return other.binding.data == args[i].binding.data; };
    if (std::count_if(args, args + spec.nargs, is_same) > 1 || usage.change >= LOP2_CHANGE_UPDATES) continue;
    bool holds = usage.change != LOP2_CHANGE_NONE || before[i] == expected[i];
    // The kernel may also read a constant by its name.
    const bool is_blind = !usage.reading && (usage.change != LOP2_CHANGE_NONE || args[i].binding.kind != OP_ARG_GBL);
    if (holds && is_blind && string(args[i].type) == "double") holds = usage_holds<double>(usage, args, spec.nargs, i, before, expected, run);
    if (holds && is_blind && string(args[i].type) == "int") holds = usage_holds<int>(usage, args, spec.nargs, i, before, expected, run);
    if (!holds) fail(name, string(spec.name) + " does more with argument " + to_string(i) + " than the translator says");
  }
}

// Each source gets namespaces of its own, so that one run of the compiler serves all.
string device_entry(int number) {
  const lop2_loop_spec &spec = specs[number];
  const string k = "k" + to_string(number);
  string text = "#undef lop2_device\n#define lop2_device device_" + k + "\nnamespace " + k + " { namespace lop2_device {} }\n" +
                "namespace lop2_device = " + k + "::lop2_device;\nnamespace " + k + " {\n" + spec.device_source;
  for (int i = 0; i < spec.nargs; i++) {
    text += "static_assert(sizeof(lop2_arg" + to_string(i) + "_t) == " + to_string(spec.args[i].value_bytes) + ");\n";
  }
  text += "extern \"C\" void " + k + "_run(const void *, void **p) { lop2_kernel(";
  for (int i = 0; i < spec.nargs; i++) text += (i ? ", p[" : "p[") + to_string(i) + "]";
  return text + "); }\nextern \"C\" void *" + k + "_constants() { return " + (spec.nconstants ? "&lop2_constants" : "0") + "; }\n}\n";
}

void *device_symbol(const lop2_loop_spec &spec, const char *suffix) {
  static void *library = [] {
    FILE *file = fopen("device.cpp", "w");
    fputs("#include <math.h>\n#include <stdio.h>\n#define LOP2_CONSTANT\n", file);
    for (int i = 0; i < spec_count; i++) fputs(specs[i].device_source ? device_entry(i).c_str() : "", file);
    fclose(file);
    const std::string standard = __cplusplus > 201703 ? "-std=c++20" : "-std=c++17";
    if (system(("g++ -w -shared -fPIC device.cpp -o device.so " + standard).c_str())) exit(1);
    return dlopen("./device.so", RTLD_NOW);
  }();
  if (!library) fail("", dlerror());
  return dlsym(library, ("k" + to_string(&spec - specs) + suffix).c_str());
}

test_kernel device_kernel(const lop2_loop_spec &spec) {
  char *constants = reinterpret_cast<char *(*)()>(device_symbol(spec, "_constants"))();
  size_t offset = 0;
  for (const lop2_constant *it = spec.constants; it != spec.constants + spec.nconstants; offset += it++->bytes) {
    offset = (offset + it->align - 1) / it->align * it->align;
    memcpy(constants + offset, it->address, it->bytes);
  }
  return reinterpret_cast<test_kernel>(device_symbol(spec, "_run"));
}

bool matches(const lop2_loop_spec &spec, const op_arg *args) {
  const auto fits = [](int expected, int actual) { return expected == LOP2_UNKNOWN || expected == actual; };
  for (int i = 0; i < spec.nargs - spec.ncaptures; i++) {
    const lop2_arg_spec &expected = spec.args[i];
    const lop2_binding &arg = args[i].binding;
    if (!arg.data && arg.kind != OP_ARG_IDX) {
      if (!expected.optional) return false;
    } else if (!fits(expected.kind, arg.kind) || !fits(expected.access, args[i].access) || !fits(expected.dim, arg.dim) ||
               !fits(expected.indirect, arg.map != nullptr) || !fits(expected.slots, arg.slots) ||
               args[expected.same_entry_as].binding.map != arg.map) {
      return false;
    }
  }
  return true;
}

const lop2_loop_spec *find_spec(const void *address, test_name name, const op_arg *args) {
  for (const lop2_loop_spec *spec = specs; spec != specs + spec_count; spec++) {
    if (spec->kernel == address && (address || spec->line == name.line) && matches(*spec, args)) return spec;
  }
  return nullptr;
}

string summary(const lop2_loop_spec *spec) {
  if (!spec) return "untranslated";
  return string(spec->lanes ? "lanes" : spec->scalar ? "scalar" : "generic") +
         (spec->serial_reason ? " serial" : spec->device_source ? "" : " host");
}

// Of the bodies that go by the loops within an element.
string dense_summary(const lop2_loop_spec *spec) {
  const auto is_in_vectors = [](const lop2_candidate &it) { return it.kind == LOP2_BODY_KIND_VECTORS; };
  if (!spec || !spec->ncandidates) return "none";
  return std::any_of(spec->candidates, spec->candidates + spec->ncandidates, is_in_vectors) ? "vectors" : "rounds";
}

} // namespace

int checked_flags;
bool are_products_fused;

op_map ends = [] {
  op_map map = new test_map;
  for (int i = 0; i < edges * map_dim; i++) map->entries.push_back(random_below(nodes));
  return map;
}();

op_dat dat(op_set set, int dim, const char *type) {
  op_dat made = new test_dat{Bytes(set * dim * size_of(type)), dim * size_of(type)};
  for (int i = 0; i < set * dim; i++) {
    const double real = (random_below(3999) - 1999.5) / 1000;
    const long integer = string(type) == "bool" ? random_below(2) : random_below(17) - 4;
    if (string(type) == "double") reinterpret_cast<double *>(made->values.data())[i] = real;
    else if (string(type) == "float") reinterpret_cast<float *>(made->values.data())[i] = float(real);
    else memcpy(&made->values[i * size_of(type)], &integer, size_of(type));
  }
  return made;
}

op_arg op_opt_arg_dat(int active, op_dat dat, int slot, op_map map, int dim, const char *type, int access) {
  const int slots = slot < -1 ? -slot : 0;
  if (!active) return {{nullptr, nullptr, 0, 0, dim, slots, OP_ARG_DAT}, access, type, 0};
  const int *entries = map ? &map->entries[slots ? 0 : slot] : nullptr;
  return {{dat->values.data(), entries, map_dim, dat->row_bytes, dim, slots, OP_ARG_DAT}, access, type, dat->values.size()};
}

op_arg op_arg_dat(op_dat dat, int slot, op_map map, int dim, const char *type, int access) {
  return op_opt_arg_dat(1, dat, slot, map, dim, type, access);
}

op_arg op_opt_arg_gbl(int active, void *data, int dim, const char *type, int access) {
  return global(OP_ARG_GBL, active ? data : nullptr, dim, type, access);
}

op_arg op_arg_gbl(void *data, int dim, const char *type, int access) { return global(OP_ARG_GBL, data, dim, type, access); }

op_arg op_arg_info(void *data, int dim, const char *type, int followed) {
  return global(OP_ARG_INFO, data, dim, type, followed);
}

op_arg op_arg_idx(int slot, op_map map) {
  return {{nullptr, map ? &map->entries[slot] : nullptr, map_dim, 0, 1, 0, OP_ARG_IDX}, OP_READ, "int", 0};
}

extern "C" void lop2_register_loops(int, int, const lop2_loop_spec *loops, int count) {
  specs = loops;
  spec_count = count;
}

extern "C" void lop2_announce_raw_access(const lop2_raw_access *) {}

extern "C" void lop2_left_untranslated(const char *, int, const char *) {}

extern "C" bool lop2_has_thrown() { return false; }

// No GPU needs the heap's blocks here.
extern "C" void lop2_remember_block(void *, size_t) {}
extern "C" size_t lop2_forget_block(void *) { return 0; }
extern "C" lop2_symbol_finder lop2_dlsym() { return dlsym; }

extern "C" void lop2_refuse(const char *message) { fail("", message); }

void check_loop(const void *address, test_name name, test_kernel plain, const void *closure, const op_arg *args, int count) {
  const lop2_loop_spec *spec = find_spec(address, name, args);
  if (*name.text && summary(spec) != name.text && dense_summary(spec) != name.text) {
    fail(name, "is " + summary(spec) + " and " + dense_summary(spec) + ", not " + name.text);
  }
  // Only the library can pass captured values.
  if (!spec || spec->serial_reason || spec->ncaptures) return;
  const std::vector<Bytes> before = snapshot(args, count);
  feclearexcept(FE_ALL_EXCEPT);
  run_plainly(plain, closure, args, count);
  const int unexpected_flags = checked_flags & ~fetestexcept(FE_ALL_EXCEPT);
  const std::vector<Bytes> expected = snapshot(args, count);
  if (!are_products_fused) check_usages(*spec, name, args, before, expected, [&] { run_plainly(plain, closure, args, count); });
  const auto check = [&](const string &path, auto run) {
    for (int i = 0; i < count; i++) std::copy(before[i].begin(), before[i].end(), args[i].binding.data);
    feclearexcept(FE_ALL_EXCEPT);
    run();
    if (fetestexcept(unexpected_flags)) fail(name, path + " of " + spec->name + " raises a floating-point flag");
    const std::vector<Bytes> actual = snapshot(args, count);
    for (int i = 0; i < count; i++) {
      op_arg arg = args[i];
      if (spec->args[i].usage.change == LOP2_CHANGE_ADDS) arg.access = OP_INC;
      if (!agree(arg, expected[i], actual[i])) fail(name, path + " of " + spec->name + " gets argument " + to_string(i) + " wrong");
    }
  };
  std::vector<lop2_binding> bindings;
  for (int i = 0; i < count; i++) bindings.push_back(args[i].binding);
  const auto own = [&](int begin, int end) { run_plainly(plain, closure, args, count, begin, end); };
  lop2_call call = {};
  call.closure = &own;
  call.body = [](const void *it, const lop2_binding *, int begin, int end) { (*static_cast<decltype(own) *>(it))(begin, end); };
  const auto in_ranges = [&](lop2_body body) {
    for (const auto &[begin, end] : {std::pair(0, 3), {3, 3}, {3, 70}, {70, int(edges)}}) body(&call, bindings.data(), begin, end);
  };
  std::vector<Bytes> exact = expected;
  for (int candidate = 0; candidate < spec->ncandidates; candidate++) {
    const auto run = [&] { in_ranges(spec->candidates[candidate].body); };
    if (are_products_fused) {
      if (spec->ncandidates < 2 && name.text == string("vectors")) fail(name, "has no bodies with the same bits");
      for (int i = 0; i < count; i++) std::copy(before[i].begin(), before[i].end(), args[i].binding.data);
      run();
      if (!candidate) exact = snapshot(args, count);
      if (snapshot(args, count) != exact) fail(name, "the bits of candidate " + to_string(candidate) + " differ");
    } else {
      check("candidate " + to_string(candidate), run);
    }
  }
  if (are_products_fused) return;
  if (spec->scalar) check("the scalar body", [&] { in_ranges(spec->scalar); });
  if (spec->lanes) check("the lanes body", [&] { in_ranges(spec->lanes); });
  if (spec->device_source) check("the GPU source", [&] { run_plainly(device_kernel(*spec), nullptr, args, count); });
}
