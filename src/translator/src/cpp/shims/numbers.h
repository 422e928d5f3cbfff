// Of <cmath>, <limits>, <numbers> and <complex>.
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
//@ llround
inline long long llround(double x) { return (long long)::round(x); }
//@ lrint
inline long lrint(double x) { return long(::rint(x)); }
//@ llrint
inline long long llrint(double x) { return (long long)::rint(x); }
//@ frexp frexpf
inline float frexpf(float x, int *exponent) { return ::frexpf(x, exponent); }
inline float frexp(float x, int *exponent) { return ::frexpf(x, exponent); }
inline double frexp(double x, int *exponent) { return ::frexp(x, exponent); }
//@ ldexp ldexpf scalbn scalbnf
inline float ldexpf(float x, int exponent) { return ::ldexpf(x, exponent); }
inline float ldexp(float x, int exponent) { return ::ldexpf(x, exponent); }
template <class T> inline double ldexp(T x, int exponent) { return ::ldexp(double(x), exponent); }
inline float scalbnf(float x, int exponent) { return ::ldexpf(x, exponent); }
template <class T> inline auto scalbn(T x, int exponent) { return ldexp(x, exponent); }
//@ ilogb
inline int ilogb(double x) { return ::ilogb(x); }
//@ modf modff : isinf
template <class T> inline T modf(T x, T *whole) {
  *whole = T(::trunc(double(x)));
  return T(::copysign(isinf(x) ? 0.0 : double(x - *whole), double(x)));
}
inline float modff(float x, float *whole) { return modf(x, whole); }
//@ hypot_of_three
template <class A, class B, class C> inline auto hypot(A a, B b, C c) {
  typedef decltype(hypot(a, b + c)) T;
  const T most = T(::fmax(::fabs(double(a)), ::fmax(::fabs(double(b)), ::fabs(double(c)))));
  const T x = a / most, y = b / most, z = c / most;
  return most == 0 ? most : most * T(::sqrt(double(x * x + y * y + z * z)));
}
//@ lerp
// Exact at both ends, and monotonic, as the standard requires.
template <class A, class B, class T> constexpr auto lerp(A a, B b, T t) {
  const auto across_zero = t * b + (1 - t) * a, from_a = a + t * (b - a);
  const bool overshoots = t == 1 || ((t > 1) == (b > a)) != (b < from_a);
  return (a <= 0 && b >= 0) || (a >= 0 && b <= 0) ? across_zero : overshoots ? b : from_a;
}
//@ midpoint
template <class T> constexpr T midpoint(T a, T b) { return a + (b - a) / 2; }
constexpr float midpoint(float a, float b) { return a / 2 + b / 2; }
constexpr double midpoint(double a, double b) { return a / 2 + b / 2; }
//@ isnormal : isfinite
inline bool isnormal(float x) { return isfinite(x) && ::fabsf(x) >= 1.17549435e-38f; }
inline bool isnormal(double x) { return isfinite(x) && ::fabs(x) >= 2.2250738585072014e-308; }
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
//@ numbers
namespace numbers {
template <class T> constexpr T e_v = T(2.718281828459045);
constexpr double e = e_v<double>;
template <class T> constexpr T log2e_v = T(1.4426950408889634);
constexpr double log2e = log2e_v<double>;
template <class T> constexpr T log10e_v = T(0.4342944819032518);
constexpr double log10e = log10e_v<double>;
template <class T> constexpr T pi_v = T(3.141592653589793);
constexpr double pi = pi_v<double>;
template <class T> constexpr T inv_pi_v = T(0.3183098861837907);
constexpr double inv_pi = inv_pi_v<double>;
template <class T> constexpr T inv_sqrtpi_v = T(0.5641895835477563);
constexpr double inv_sqrtpi = inv_sqrtpi_v<double>;
template <class T> constexpr T ln2_v = T(0.6931471805599453);
constexpr double ln2 = ln2_v<double>;
template <class T> constexpr T ln10_v = T(2.302585092994046);
constexpr double ln10 = ln10_v<double>;
template <class T> constexpr T sqrt2_v = T(1.4142135623730951);
constexpr double sqrt2 = sqrt2_v<double>;
template <class T> constexpr T sqrt3_v = T(1.7320508075688772);
constexpr double sqrt3 = sqrt3_v<double>;
template <class T> constexpr T inv_sqrt3_v = T(0.5773502691896257);
constexpr double inv_sqrt3 = inv_sqrt3_v<double>;
template <class T> constexpr T egamma_v = T(0.5772156649015329);
constexpr double egamma = egamma_v<double>;
template <class T> constexpr T phi_v = T(1.618033988749895);
constexpr double phi = phi_v<double>;
} // namespace numbers
//@ complex
template <class T> struct complex {
  typedef T value_type;
  T re, im;
  constexpr complex(T x = 0, T y = 0) : re(x), im(y) {}
  constexpr T real() const { return re; }
  constexpr T imag() const { return im; }
  constexpr complex operator-() const { return complex(-re, -im); }
  template <class U> constexpr complex &operator+=(U z) { return *this = *this + z; }
  template <class U> constexpr complex &operator-=(U z) { return *this = *this - z; }
  template <class U> constexpr complex &operator*=(U z) { return *this = *this * z; }
  template <class U> constexpr complex &operator/=(U z) { return *this = *this / z; }
  friend constexpr complex operator+(complex a, complex b) { return complex(a.re + b.re, a.im + b.im); }
  friend constexpr complex operator-(complex a, complex b) { return complex(a.re - b.re, a.im - b.im); }
  friend constexpr complex operator*(complex a, T b) { return complex(a.re * b, a.im * b); }
  friend constexpr complex operator*(T a, complex b) { return b * a; }
  friend constexpr complex operator*(complex a, complex b) {
    return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
  }
  friend constexpr complex operator/(complex a, T b) { return complex(a.re / b, a.im / b); }
  // Scaled, so that the squares neither overflow nor vanish.
  friend complex operator/(complex a, complex b) {
    const T scale = T(::fabs(double(b.re)) + ::fabs(double(b.im)));
    const complex unit = b / scale;
    return a / scale * complex(unit.re, -unit.im) / (unit.re * unit.re + unit.im * unit.im);
  }
};
template <class T> constexpr T real(complex<T> z) { return z.re; }
template <class T> constexpr T imag(complex<T> z) { return z.im; }
template <class T> constexpr T norm(complex<T> z) { return z.re * z.re + z.im * z.im; }
template <class T> constexpr complex<T> conj(complex<T> z) { return complex<T>(z.re, -z.im); }
template <class T> inline T abs(complex<T> z) { return T(::hypot(double(z.re), double(z.im))); }
template <class T> inline T arg(complex<T> z) { return T(::atan2(double(z.im), double(z.re))); }
