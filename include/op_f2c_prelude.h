// Fortran's arrays and intrinsics, for the C++ that upstream's translator makes of kernels. Generated code also hands
// this file's text to the library, which compiles it with LOP2_JIT defined and nothing to include.
#ifndef LOP2_OP_F2C_PRELUDE_H
#define LOP2_OP_F2C_PRELUDE_H

#ifndef LOP2_JIT
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
#include "op_lib_core.h"

namespace op::f2c {
using ::round32;
}
#endif

#ifndef DEVICE
#if defined __CUDACC__ || defined __HIP__
#define DEVICE __host__ __device__
#else
#define DEVICE
#endif
#endif

#define H_MIN(a, b) ((a) < (b) ? (a) : (b))
#define H_MAX(a, b) ((a) > (b) ? (a) : (b))

namespace op::f2c {

using int64_t = long long;
using IndexType = int;

// Fortran's STOP.
DEVICE inline void trap() {
#ifdef __CUDA_ARCH__
  __trap();
#else
  __builtin_trap();
#endif
}

// ---- Arrays

// The first of some values, and the distance between them.
template <class T> struct Ptr {
  T *data;
  IndexType stride;

  DEVICE constexpr Ptr(T *first, IndexType distance = 1) : data(first), stride(distance) {}
  template <class U> DEVICE constexpr Ptr(const Ptr<U> &other) : data(other.data), stride(other.stride) {}
  // Generated code passes an argument of dim 1 as a scalar, even to a kernel that declares an array.
  template <class U, class = decltype(static_cast<T *>(static_cast<U *>(nullptr)))>
  DEVICE constexpr Ptr(U &only) : data(&only), stride(1) {}
};

// The bounds of a dimension, both included.
struct Extent {
  IndexType lower, upper;

  template <class A, class B>
  DEVICE constexpr Extent(A first, B last) : lower(static_cast<IndexType>(first)), upper(static_cast<IndexType>(last)) {}
  DEVICE constexpr IndexType size() const { return upper < lower ? 0 : upper - lower + 1; }
};

// A section of an array. Like an array's name, it refers to values, so assigning to it sets those.
template <class T, unsigned Rank> struct Slice {
  T *first;
  IndexType count[Rank], step[Rank];

  Slice() = default;
  Slice(const Slice &) = default;

  DEVICE IndexType size() const {
    IndexType product = 1;
    for (IndexType along : count) product *= along;
    return product;
  }

  // The value at this place in array element order.
  DEVICE T &nth(IndexType place) const {
    T *value = first;
    for (unsigned axis = 0; axis + 1 < Rank; place /= count[axis++]) value += place % count[axis] * step[axis];
    return value[place * step[Rank - 1]];
  }

  DEVICE void operator=(T value) const {
    for (IndexType place = 0; place < size(); ++place) nth(place) = value;
  }

  // Copies in the direction that suits a shift within one array.
  template <class U, unsigned OtherRank> DEVICE void operator=(const Slice<U, OtherRank> &from) const {
    const bool backwards = static_cast<const void *>(first) > static_cast<const void *>(from.first);
    for (IndexType done = 0; done < size(); ++done) {
      const IndexType place = backwards ? size() - 1 - done : done;
      nth(place) = from.nth(place);
    }
  }
  DEVICE void operator=(const Slice &from) const { operator=<T, Rank>(from); }
};

// A whole array, in column-major order.
template <class T, unsigned Rank> struct Span : Slice<T, Rank> {
  IndexType lower[Rank];

  template <class... Extents> DEVICE Span(Ptr<T> values, Extents... extents) {
    static_assert(sizeof...(extents) == Rank, "an array needs an extent for each dimension");
    const Extent bounds[] = {extents...};
    this->first = values.data;
    for (unsigned axis = 0; axis < Rank; ++axis) {
      lower[axis] = bounds[axis].lower;
      this->count[axis] = bounds[axis].size();
      this->step[axis] = axis == 0 ? values.stride : this->step[axis - 1] * this->count[axis - 1];
    }
  }
  Span(const Span &) = default;

  using Slice<T, Rank>::operator=;
  DEVICE void operator=(const Span &from) const { Slice<T, Rank>::operator=(from); }

  template <class... Indices> DEVICE T &operator()(Indices... indices) const {
    static_assert(sizeof...(indices) == Rank, "an element needs an index for each dimension");
    IndexType offset = 0;
    unsigned axis = 0;
    ((offset += (static_cast<IndexType>(indices) - lower[axis]) * this->step[axis], ++axis), ...);
    return this->first[offset];
  }

  // An element as the start of another procedure's array.
  template <class... Indices> DEVICE Ptr<T> ptr_at(Indices... indices) const { return {&(*this)(indices...), this->step[0]}; }
  template <class U> DEVICE operator Ptr<U>() const { return {this->first, this->step[0]}; }

  template <class... Extents> DEVICE Slice<T, Rank> slice(Extents... extents) const {
    Slice<T, Rank> section = *this;
    section.first = &(*this)(extents.lower...);
    unsigned axis = 0;
    ((section.count[axis++] = extents.size()), ...);
    return section;
  }
};

// ---- Intrinsics

#define LOP2_INTRINSIC(name)                                \
  DEVICE inline float name(float x) { return ::name##f(x); } \
  DEVICE inline double name(double x) { return ::name(x); }
LOP2_INTRINSIC(acos)
LOP2_INTRINSIC(asin)
LOP2_INTRINSIC(atan)
LOP2_INTRINSIC(cos)
LOP2_INTRINSIC(cosh)
LOP2_INTRINSIC(exp)
LOP2_INTRINSIC(log)
LOP2_INTRINSIC(log10)
LOP2_INTRINSIC(sin)
LOP2_INTRINSIC(sinh)
LOP2_INTRINSIC(sqrt)
LOP2_INTRINSIC(tan)
LOP2_INTRINSIC(tanh)
#undef LOP2_INTRINSIC

namespace detail {
template <class T> constexpr bool is_integer = static_cast<T>(0.5) == 0;
template <class T> constexpr bool is_single = !is_integer<T> && sizeof(T) == sizeof(float);
} // namespace detail

template <class T> DEVICE constexpr double dble(T x) { return static_cast<double>(x); }
template <class T> DEVICE constexpr int int_(T x) { return static_cast<int>(x); }
DEVICE inline int nint(float x) { return static_cast<int>(::roundf(x)); }
DEVICE inline int nint(double x) { return static_cast<int>(::round(x)); }

template <class T> DEVICE constexpr T abs(T x) { return x < 0 ? -x : x; }
DEVICE inline float abs(float x) { return ::fabsf(x); }
DEVICE inline double abs(double x) { return ::fabs(x); }

template <class A, class B, class... More> DEVICE constexpr auto min(A a, B b, More... more) {
  if constexpr (sizeof...(more) == 0) return b < a ? b : a;
  else return f2c::min(f2c::min(a, b), more...);
}

template <class A, class B, class... More> DEVICE constexpr auto max(A a, B b, More... more) {
  if constexpr (sizeof...(more) == 0) return a < b ? b : a;
  else return f2c::max(f2c::max(a, b), more...);
}

template <class A, class B, class T = decltype(A() + B())> DEVICE constexpr T mod(A a, B b) {
  if constexpr (detail::is_integer<T>) return a % b;
  else if constexpr (detail::is_single<T>) return ::fmodf(a, b);
  else return ::fmod(T(a), T(b));
}

// Fortran's SIGN.
template <class A, class B, class T = decltype(A() + B())> DEVICE constexpr T copysign(A size, B sign) {
  if constexpr (detail::is_integer<T>) return sign < 0 ? -f2c::abs(size) : f2c::abs(size);
  else if constexpr (detail::is_single<T>) return ::copysignf(size, sign);
  else return ::copysign(T(size), T(sign));
}

template <class A, class B, class T = decltype(A() + B())> DEVICE inline T atan2(A y, B x) {
  if constexpr (detail::is_single<T>) return ::atan2f(y, x);
  else return ::atan2(T(y), T(x));
}

// Fortran's **, which multiplies if the exponent is an integer.
template <class A, class B, class T = decltype(A() + B())> DEVICE constexpr T pow(A base, B exponent) {
  if constexpr (detail::is_integer<B>) {
    T power = 1, factor = base;
    for (B left = exponent; left != 0; left /= 2) {
      if (left % 2 != 0) power *= factor;
      if (left / 2 != 0) factor *= factor;
    }
    return exponent < 0 ? 1 / power : power;
  } else if constexpr (detail::is_single<T>) {
    return ::powf(base, exponent);
  } else {
    return ::pow(T(base), T(exponent));
  }
}

} // namespace op::f2c

#endif
