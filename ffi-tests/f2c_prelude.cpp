// The arrays and intrinsics that upstream's translator turns Fortran kernels into behave as Fortran's do.
#include <stdio.h>

#include "op_f2c_prelude.h"

namespace f2c = op::f2c;

#define EXPECT(holds) ((holds) ? void() : (printf("line %d: expected %s\n", __LINE__, #holds), exit(1)))

static double second(f2c::Ptr<const double> values) { return f2c::Span<const double, 1>{values, f2c::Extent{1, 2}}(2); }

static void arrays() {
  double storage[12] = {};
  const f2c::Span<double, 2> a{f2c::Ptr{storage, 2}, f2c::Extent{0, 2}, f2c::Extent{1, 2LL}};
  a = 1;
  a(1, 2) = 5;
  EXPECT(storage[8] == 5 && storage[10] == 1 && storage[11] == 0 && second(a.ptr_at(0, 2)) == 5 && second(a) == 1);

  double other[3] = {7, 8, 9};
  const f2c::Span<double, 1> b{f2c::Ptr{other}, f2c::Extent{1, 3}};
  a.slice(f2c::Extent{2, 2}, f2c::Extent{1, 2}) = b.slice(f2c::Extent{2, 3});
  EXPECT(a(2, 1) == 8 && a(2, 2) == 9 && a(1, 2) == 5 && second(other) == 8);
  b.slice(f2c::Extent{2, 3}) = b.slice(f2c::Extent{1, 2});
  EXPECT(b(2) == 7 && b(3) == 8);
  b.slice(f2c::Extent{3, 2}) = 0.0;
  EXPECT(b(2) == 7 && b(3) == 8);

  double copy[3];
  const f2c::Span<double, 1> c{f2c::Ptr{copy}, f2c::Extent{-1, 1}};
  c = b;
  EXPECT(copy[2] == 8 && &c(-1) == copy);

  const f2c::Ptr<double> from_a_scalar = copy[1];
  EXPECT(from_a_scalar.data == copy + 1 && second(copy[1]) == 8);
}

static void intrinsics() {
  EXPECT(f2c::pow(-2, 3) == -8 && f2c::pow(2, -1) == 0 && f2c::pow(-1, -3) == -1 && f2c::pow(3, 19) == 1162261467);
  EXPECT(f2c::pow(2.0, -2) == 0.25 && f2c::pow(4, 0.5) == 2 && sizeof f2c::pow(2.0f, 2) == sizeof(float));
  EXPECT(f2c::mod(-7, 3) == -1 && f2c::mod(7.5, -2.0) == 1.5);
  EXPECT(f2c::nint(-2.5) == -3 && f2c::nint(2.4f) == 2 && f2c::int_(-2.7) == -2 && f2c::dble(1) / 2 == 0.5);
  EXPECT(f2c::copysign(3, -1) == -3 && f2c::copysign(-3, 0) == 3 && f2c::copysign(2.0, -0.5f) == -2);
  EXPECT(f2c::min(3, 2, 1, 4) == 1 && f2c::max(1.5, 2.0f, 0.5) == 2 && f2c::abs(-3) == 3 && f2c::abs(-0.5) == 0.5);
  EXPECT(f2c::sqrt(9.0f) == 3 && f2c::atan2(0.0, -1.0) == M_PI && f2c::round32(33) == 64 && f2c::round32(32) == 32);
}

int main() {
  arrays();
  intrinsics();
}
