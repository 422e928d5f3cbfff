// Constant powers of doubles, such as pow(x, 1.5) and pow(x, 6), in all lanes at once and with the C library's results.
//
// A power is worked out to twice the digits of a double. The library's pow errs by less than 33/64 of a unit in the last
// place, so it rounds to the same double unless the power is nearly halfway between two. The few lanes where it is, and
// those with unusual operands, call the library.
#ifndef LOP2_LANES_POWER_H
#define LOP2_LANES_POWER_H

#include "lanes_vector.h"

namespace lop2 {

// Puts pow(x, y) in the lanes of `test`. A branch for each lane would cost more than the call, as none can be predicted.
template <class V> __attribute__((noinline)) static V library_power(bits_of<V> test, V x, double y, V results) {
  unsigned left = 0;
  LOP2_UNROLL for (int lane = 0; lane < length_of<V>; lane++) left |= unsigned(test[lane]) & 1U << lane;
  for (; left; left &= left - 1) results[__builtin_ctz(left)] = __builtin_pow(x[__builtin_ctz(left)], y);
  return results;
}

#if defined __FMA__ && !defined __FAST_MATH__ && !defined __ASSOCIATIVE_MATH__

// The sum of two doubles, of which the second holds what the first cannot.
template <class V> struct double_double {
  V high, low;

  template <int Halves> static LOP2_INLINE double_double power(V x) {
    if constexpr (Halves < 0) {
      const double_double inverse = power<-Halves>(x);
      const V quotient = 1 / inverse.high;
      return {quotient, quotient * fused(-quotient, inverse.low, fused(-quotient, inverse.high, 1 - V{}))};
    } else if constexpr (Halves == 1 || Halves == 3) {
      V root = x;
      __asm__("vsqrtpd %0, %0" : "+v"(root));
      const V missed = fused(-root, root, x);
      if constexpr (Halves == 1) return {root, missed / (2 * root)};
      else return product(x, root, 0.5 * root * missed);
    } else if constexpr (Halves == 4) {
      return product(x, x, V{});
    } else if constexpr (Halves % 4 == 0) {
      const double_double root = power<Halves / 2>(x);
      return product(root.high, root.high, 2 * root.high * root.low);
    } else {
      const double_double less = power<Halves - 2>(x);
      return product(x, less.high, x * less.low);
    }
  }

private:
  static LOP2_INLINE V fused(V a, V b, V c) {
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
  }

  // The empty statement stops compilers from fusing the product with a later sum, which would count its error twice.
  static LOP2_INLINE double_double product(V a, V b, V correction) {
    V high = a * b;
    __asm__("" : "+v"(high));
    return {high, fused(a, b, -high) + correction};
  }
};

// x to the power of `Halves` / 2, in the lanes of `test`.
template <int Halves, class V> LOP2_INLINE V power(bits_of<V> test, V x) {
  const auto [high, low] = double_double<V>::template power<Halves>(x);
  const V rounded = high + low, rest = high - rounded + low;
  // Within 1/64 of a unit of halfway, a little more of the rest rounds the other way. The library errs more far from 1.
  const V square = rounded * rounded;
  const bits_of<V> is_sure = (rounded + rest * (32.0 / 31) == rounded) & (square > 1e-130) & (square < 1e130);
  const bits_of<V> is_left = test & ~is_sure;
  return __builtin_expect(any_lane(is_left), false) ? library_power(is_left, x, Halves / 2.0, rounded) : rounded;
}

#else

template <int Halves, class V> LOP2_INLINE V power(bits_of<V> test, V x) { return library_power(test, x, Halves / 2.0, x); }

#endif

} // namespace lop2

#endif
