// Each loop's name says what the analysis must find: "lanes", "threads", or words of the reason for one thread.
#include <algorithm>
#include <cerrno>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "op_seq.h"
#include "other.h"

#define KERNEL(expected, name, ...) \
  void name(double *x) { __VA_ARGS__; } \
  void run_##name() { op_par_loop(name, expected, edges, DIRECT(1, double, OP_RW)); }

long count;
double gamma_law = 1.4, table[4];
inline double twice(double x) { return 2 * x; }
inline double counted(double x) { return x + count++; }

// Other files.
KERNEL("threads", pure_elsewhere, *x = pure(*x))
KERNEL("threads", recursive_elsewhere, *x = even(int(*x)))
KERNEL("may write the variable `scratch`", scratch_elsewhere, *x = with_scratch(*x))
KERNEL("may write the variable `count`", back_here, *x = calls_back(*x))
KERNEL("`nowhere`", not_named, *x = nowhere(*x))
KERNEL("threads", constant_object, *x = curve.at(*x))
KERNEL("the member `last`", cache_elsewhere, *x = curve.cached(*x))
KERNEL("threads", same_static_name, *x = pure_with_static(*x))
double here(double x) { return counted(x); }
static double helper(double x) { return x + count++; }
KERNEL("may write the variable `count`", own_static, *x = helper(*x))

// Names.
double lerp(double t, double a, double b);
double erfc(double x);
extern "C" double tgamma(double) noexcept;
KERNEL("threads", own_lerp, *x = lerp(0.5, *x, 2))
KERNEL("threads", own_without_declaration, *x = std::erf(*x))
KERNEL("`erfc`", own_unseen, *x = erfc(*x))
KERNEL("lanes", redeclared_for_c, *x = tgamma(*x) * *x)

// Text that another compiler reads otherwise.
#ifdef __clang__
#define SCALE 2
#else
#define SCALE 3
#endif
#if __GNUC__ > 4
#define RESTRICT __restrict__
#else
#define RESTRICT
#endif
KERNEL("threads", by_compiler, *x /= SCALE)
KERNEL("lanes", by_hint, double *RESTRICT y = x; *y /= gamma_law)

// The library.
KERNEL("`count`", atomic_builtin, __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED))
KERNEL("`count`", sync_builtin, __sync_fetch_and_add(&count, 1))
std::vector<double> weights(4, 1.0);
std::map<int, double> memo;
const std::map<int, double> fixed;
std::mt19937 generator;
KERNEL("threads", vector_read, *x *= weights[int(*x) % weights.size()] + weights.at(0))
KERNEL("threads", local_vector, std::vector<double> v(3, *x); v.push_back(1); std::sort(v.begin(), v.end()); *x = v[0])
KERNEL("threads", map_read, *x = fixed.find(1)->second)
KERNEL("`memo`", map_insertion, *x = memo[int(*x)])
KERNEL("`generator`", engine, *x = generator())
KERNEL("`random`", c_random, *x = random())
KERNEL("`getchar`", input, *x = getchar())
KERNEL("`cout`", stream, std::cout << *x)
KERNEL("errno", error_number, *x = errno)
struct Sum { double operator()(double a, double b) const { return counted(a + b); } };
KERNEL("`count`", callback, *x = std::accumulate(x, x + 1, *x, Sum()))
KERNEL("`count`", generic_lambda, *x = [](auto y) { return counted(y); }(*x))
KERNEL("lanes", pure_lambda, *x = [](auto y) { return gamma_law * y / (y + 3); }(*x))

// Functions that are chosen at run time.
std::function<double(double)> law = twice;
double (*pointer)(double) = twice;
double (*const pure_laws[])(double) = {twice, pure};
double (*const any_laws[])(double) = {twice, counted};
struct Laws { double (*first)(double); } laws;
inline double apply(double (*f)(double), double x) { return f(x); }
KERNEL("function::operator()", std_function, *x = law(*x))
KERNEL("chosen at run time", global_pointer, *x = pointer(*x))
KERNEL("chosen at run time", copied_pointer, Laws mine = laws; *x = mine.first(*x))
KERNEL("threads", pure_table, *x = pure_laws[*x > 0](*x))
KERNEL("`count`", any_table, *x = any_laws[*x > 0](*x))
KERNEL("threads", passed_pure, *x = apply(pure, *x))
KERNEL("`count`", passed_counted, *x = apply(counted, *x))

struct Shape { virtual double area(double) const = 0; virtual double edge(double x) const { return x; } };
struct Square : Shape { double area(double x) const override { return x * x; } };
struct Disc : Shape { double area(double x) const override { return 3 * x * x; } double edge(double x) const override { return counted(x); } };
const Shape *shape;
const Model *model;
const Ideal *ideal;
KERNEL("threads", closed_class, *x = shape->area(*x))
KERNEL("`count`", one_overrider, *x = shape->edge(*x))
KERNEL("virtual function `pressure`", open_class, *x = model->pressure(*x))
KERNEL("threads", final_class, *x = ideal->pressure(*x))

// Writes to what is constant.
struct Cache { mutable double last; double get(double x) const { last = x; return last; } };
struct Work { double *values; double sum(double x) const { values[0] = x; return values[0]; } double read() const { return values[1]; } };
struct Row { double *values; double &operator[](int i) const { return values[i]; } };
const Cache cache{};
Work work;
std::unique_ptr<double[]> owned;
const std::vector<double *> rows;
inline void bump(const long &n) { const_cast<long &>(n)++; }
inline void clear(const double *values) { *(double *)values = 0; }
inline double first(double *values) { return values[0]; }
KERNEL("`cache`", mutable_member, *x = cache.get(*x))
KERNEL("`cache`", mutable_field, cache.last = *x)
KERNEL("lanes", local_mutable, const Cache mine{}; *x = mine.get(*x) / (*x + gamma_law))
KERNEL("`work`", pointer_member, *x = work.sum(*x))
KERNEL("lanes", pointer_member_read, *x /= work.read())
KERNEL("`work`", copied_view, Work mine = work; mine.values[0] = *x)
const Row shared_row{table};
KERNEL("`shared_row`", handed_out, shared_row[0] = *x)
KERNEL("lanes", handed_out_to_read, *x /= shared_row[0])
KERNEL("`owned`", smart_pointer, owned[0] = *x)
KERNEL("lanes", smart_pointer_read, *x /= owned[0])
KERNEL("`rows`", stored_pointer, rows[0][0] = *x)
KERNEL("lanes", local_view, const Row row{x}; row[0] = gamma_law / row[0])
void halve(Row *row) { row->values[0] /= gamma_law; }
KERNEL("lanes", local_view_passed, Row row{x}; halve(&row))
KERNEL("through a cast", cast_reference, bump(count))
KERNEL("through a cast", cast_pointer, clear(table))
KERNEL("threads", cast_to_read, const double *t = table; *x = pure(first((double *)t)))

// Writes to tables.
double *entries;
struct Grid {
  std::vector<double> cells;
  int uses;
  double &at(int i) { return cells[i]; }
  double counted_at(int i) { return note(), at(i); }
  void note() { uses++; }
  Grid &self() { return *this; }
} grid;
inline double *row(int i) { return entries + i; }
inline double *same_row(int i) { return row(i); }
inline double *moved(double *from, int by) { return by ? moved(from + 1, by - 1) : from; }
double *exported_row(int i) { return entries + i; }
KERNEL("`entries`", by_pointer, entries[1] = *x)
KERNEL("`entries`", by_assigned, double *a, *b; a = b = entries; a++; *(a += 1) = *x + *b)
KERNEL("`entries`", by_comma, double *a = x, *b = x; a++, b = entries; *(a--, b) = *a)
KERNEL("`entries`", by_swapped, double *a = x, *b = x; for (int i = 0; i < 2; i++) { b = a; a = entries; *b = 1; })
KERNEL("`entries`", by_address, double *a = entries, **b = &a; **b = *x)
KERNEL("`entries`", by_list, double *both[] = {x, entries}; both[1][0] = *x)
KERNEL("`entries`", by_result, *same_row(1) = *x)
KERNEL("`entries`", by_exported, *exported_row(1) = *x)
KERNEL("`entries`", by_function_pointer, double *(*get)(int) = row; *get(1) = *x)
KERNEL("`entries`", by_recursion, *moved(entries, 2) = *x)
KERNEL("`entries`", by_lambda, *[] { return entries; }() = *x)
KERNEL("`entries`", by_capture, double *a = x; [&] { a = entries; }(); *a = 1)
KERNEL("`entries`", pointer_moved, *x = *entries++)
inline double *&start() { return entries; }
KERNEL("`entries`", by_reference_result, start()++)
KERNEL("`grid`", by_accessor, grid.self().at(0) = *x)
KERNEL("`grid`", by_other_method, *x = grid.counted_at(0))
KERNEL("`weights`", by_iterator, auto it = weights.begin(); ++it; *(it + 1) = *x)
KERNEL("`weights`", by_algorithm, std::fill(weights.begin(), weights.end(), *x))
KERNEL("`weights`", by_sort, std::sort(weights.begin(), weights.end()))
KERNEL("`weights`", by_bound_iterator, const auto &it = weights.begin(); *it = *x)
KERNEL("`weights`", by_copy, std::copy(x, x + 1, std::begin(weights)))
KERNEL("`weights`", by_search, *std::max_element(weights.begin(), weights.end()) = *x)
KERNEL("`weights`", by_range, for (double &weight : weights) weight = *x)
KERNEL("lanes", row_read, *x *= *same_row(1) + grid.self().at(0))

// What runs unwritten, or only once.
thread_local double step;
struct Guard { ~Guard() { count--; } };
struct Holder { Guard guard; };
struct Numbered { long number = count++; };
template <class T> struct Generic { T value; ~Generic() { count++; } };
inline double with_default(double x = counted(0)) { return x; }
struct Ticket { bool operator!=(Ticket) const { return false; } void operator++() { count++; } int operator*() const { return 0; } };
struct Tickets { Ticket begin() const { return {}; } Ticket end() const { return {}; } };
KERNEL("thread-local variable `step`", per_thread, *x *= step)
double speed;
#pragma omp threadprivate(speed)
KERNEL("thread-local variable `speed`", omp_private, *x *= speed)
const auto counter = [n = &count](double x) { return x + ++*n; };
KERNEL("lambda `counter`", capturing, *x = counter(*x))
KERNEL("`count`", destructor, Guard guard)
KERNEL("`count`", member_destructor, Holder holder)
KERNEL("`count`", braced_destructor, Holder holder{})
KERNEL("`count`", field_initialiser, Numbered mine; *x = mine.number)
KERNEL("`count`", braced_initialiser, Numbered mine{}; *x = mine.number)
KERNEL("`count`", template_destructor, Generic<double> mine)
KERNEL("`count`", default_argument, *x = with_default())
KERNEL("`count`", range, for (int ticket : Tickets()) *x += ticket)
KERNEL("in its first call", first_call, static const double start = *x; *x -= start)
KERNEL("threads", computed_once, static const double root = pure(2); *x -= root)

// Arguments that hold pointers.
void writes_through(const Work *w) { w->values[0]++; }
void reads_through(const Work *w, double *x) { *x = w->read(); }
void sums_through(const Work *w, double *x) { *x = w->sum(*x); }
void with_pointers() {
  op_par_loop(writes_through, "through a pointer in the argument `w`", edges, op_arg_gbl(&work, 1, "Work", OP_READ));
  op_par_loop(reads_through, "threads", edges, op_arg_gbl(&work, 1, "Work", OP_READ), DIRECT(1, double, OP_RW));
  op_par_loop(sums_through, "the argument `w`", edges, op_arg_gbl(&work, 1, "Work", OP_READ), DIRECT(1, double, OP_RW));
}
