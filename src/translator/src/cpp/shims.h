// Stand-ins for the standard library in GPU source. library.rs picks the sections that a kernel uses, and puts all but
// the first two in a namespace of its own named `std`.
//@ always
#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
extern "C" int printf(const char *, ...);
#endif
template <class T> inline T &lop2_view(void *bytes) { return *static_cast<T *>(bytes); }
//@ builtins
#ifdef __CUDACC_RTC__
#define __builtin_huge_val() __builtin_bit_cast(double, 0x7ff0000000000000ULL)
#define __builtin_huge_valf() __builtin_bit_cast(float, 0x7f800000U)
#define __builtin_inf() __builtin_huge_val()
#define __builtin_inff() __builtin_huge_valf()
#define __builtin_nan(payload) __builtin_bit_cast(double, 0x7ff8000000000000ULL)
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000U)
#endif
//@ printf
using ::printf;
//@ __assert_fail
inline void __assert_fail(const char *test, const char *file, unsigned line, const char *) {
  ::printf("%s:%u: assertion `%s' failed\n", file, line, test);
#ifdef __CUDACC_RTC__
  __trap();
#else
  __builtin_trap();
#endif
}
//@ min
template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T, int N> constexpr T min(const T (&all)[N]) {
  T least = all[0];
  for (int i = 1; i < N; i++) least = all[i] < least ? all[i] : least;
  return least;
}
//@ max
template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T, int N> constexpr T max(const T (&all)[N]) {
  T most = all[0];
  for (int i = 1; i < N; i++) most = most < all[i] ? all[i] : most;
  return most;
}
//@ initializer_list
//@ clamp
template <class T> constexpr const T &clamp(const T &x, const T &low, const T &high) {
  return x < low ? low : high < x ? high : x;
}
//@ swap
template <class T> inline void swap(T &a, T &b) {
  T first = a;
  a = b;
  b = first;
}
//@ fill
template <class T, class V> inline void fill(T *first, T *last, const V &value) {
  for (; first != last; ++first) *first = value;
}
//@ fill_n
template <class T, class N, class V> inline T *fill_n(T *first, N count, const V &value) {
  for (N i = 0; i < count; i++) *first++ = value;
  return first;
}
//@ copy
template <class T, class U> inline U *copy(T *first, T *last, U *to) {
  while (first != last) *to++ = *first++;
  return to;
}
//@ copy_n
template <class T, class N, class U> inline U *copy_n(T *first, N count, U *to) {
  for (N i = 0; i < count; i++) *to++ = *first++;
  return to;
}
//@ memcpy
inline void *memcpy(void *to, const void *from, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++) static_cast<char *>(to)[i] = static_cast<const char *>(from)[i];
  return to;
}
//@ memset
inline void *memset(void *to, int byte, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++) static_cast<char *>(to)[i] = char(byte);
  return to;
}
//@ abs
inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float abs(float x) { return ::fabsf(x); }
inline double abs(double x) { return ::fabs(x); }
//@ labs
inline long labs(long x) { return x < 0 ? -x : x; }
//@ llabs
inline long long llabs(long long x) { return x < 0 ? -x : x; }
//@ lround
inline long lround(double x) { return long(::round(x)); }
//@ isnan
inline bool isnan(double x) { return x != x; }
//@ isinf
inline bool isinf(double x) { return ::fabs(x) > 1.7976931348623157e308; }
//@ isfinite
inline bool isfinite(double x) { return ::fabs(x) <= 1.7976931348623157e308; }
//@ signbit
inline bool signbit(double x) { return ::copysign(1.0, x) < 0; }
//@ numeric_limits
template <class T> struct numeric_limits {
  static constexpr T max() { return T(~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(0)))); }
  static constexpr T min() { return T(-1) < T(0) ? T(-max() - 1) : T(0); }
  static constexpr T lowest() { return min(); }
};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <> struct numeric_limits<float> {
  static constexpr float max() { return 3.40282347e38f; }
  static constexpr float min() { return 1.17549435e-38f; }
  static constexpr float lowest() { return -max(); }
  static constexpr float epsilon() { return 1.19209290e-7f; }
  static constexpr float infinity() { return __builtin_huge_valf(); }
  static constexpr float quiet_NaN() { return __builtin_nanf(""); }
};
template <> struct numeric_limits<double> {
  static constexpr double max() { return 1.7976931348623157e308; }
  static constexpr double min() { return 2.2250738585072014e-308; }
  static constexpr double lowest() { return -max(); }
  static constexpr double epsilon() { return 2.2204460492503131e-16; }
  static constexpr double infinity() { return __builtin_huge_val(); }
  static constexpr double quiet_NaN() { return __builtin_nan(""); }
};
//@ array
template <class T, unsigned long N> struct array {
  typedef T value_type;
  T values[N];
  constexpr T &operator[](unsigned long i) { return values[i]; }
  constexpr const T &operator[](unsigned long i) const { return values[i]; }
  constexpr T *data() { return values; }
  constexpr const T *data() const { return values; }
  constexpr T *begin() { return values; }
  constexpr const T *begin() const { return values; }
  constexpr T *end() { return values + N; }
  constexpr const T *end() const { return values + N; }
  constexpr unsigned long size() const { return N; }
  constexpr void fill(const T &value) {
    for (unsigned long i = 0; i < N; i++) values[i] = value;
  }
};
//@ __array_traits
//@ is_same
template <class A, class B> struct is_same { static constexpr bool value = false; };
template <class A> struct is_same<A, A> { static constexpr bool value = true; };
//@ is_same_v
template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
//@ integral_constant
