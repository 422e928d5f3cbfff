// Stand-ins for the standard library in GPU source. A section starts with the names that it defines, then a colon and
// any that it needs. library.rs picks those that a kernel uses, and puts all but the first two in its own `std`.
//@ always
#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
extern "C" int printf(const char *, ...);
#endif
template <class T> using lop2_type = T;
template <class T> struct lop2_array;
template <class T> struct lop2_array<T[]> { typedef T *const start; };
template <class T> using lop2_start_of = typename lop2_array<T>::start;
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
//@ lop2_number
// Whole numbers of these types are copied and cleared as such, so that they can stay in registers and in lanes.
template <class T> struct lop2_number {};
template <> struct lop2_number<double> { typedef void type; };
template <> struct lop2_number<float> { typedef void type; };
template <> struct lop2_number<int> { typedef void type; };
//@ memcpy : lop2_number
inline void *memcpy(void *to, const void *from, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++) static_cast<char *>(to)[i] = static_cast<const char *>(from)[i];
  return to;
}
template <class T, class = typename lop2_number<T>::type> inline T *memcpy(T *to, const T *from, unsigned long bytes) {
  if (bytes % sizeof(T) != 0) memcpy(static_cast<void *>(to), from, bytes);
  else for (int i = 0; i < int(bytes / sizeof(T)); i++) to[i] = from[i];
  return to;
}
//@ memset : lop2_number
inline void *memset(void *to, int byte, unsigned long bytes) {
  for (unsigned long i = 0; i < bytes; i++) static_cast<char *>(to)[i] = char(byte);
  return to;
}
template <class T, class = typename lop2_number<T>::type> inline T *memset(T *to, int byte, unsigned long bytes) {
  if (byte != 0 || bytes % sizeof(T) != 0) memset(static_cast<void *>(to), byte, bytes);
  else for (int i = 0; i < int(bytes / sizeof(T)); i++) to[i] = 0;
  return to;
}
