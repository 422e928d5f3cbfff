// What a reproducible loop adds to loop.cuh.
namespace lop2 {

template <class To, class From> __device__ inline To with_bits_of(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A sum that does not depend on the order of its terms. src/base/sum.rs explains it.
struct Sum {
  static constexpr int PLACES = 4;
  long long digits[PLACES];
  int top, specials;

  __device__ static double power_of_two(long long exponent) { return with_bits_of<double>((exponent + 1023) << 52); }

  __device__ void raise(int to) {
    if (to <= top) return;
#pragma unroll
    for (int shift = 0; shift < PLACES; ++shift) {
      if (shift >= to - top) break;
      for (int place = PLACES - 1; place > 0; --place) digits[place] = digits[place - 1];
      digits[0] = 0;
    }
    top = to;
  }

  __device__ void add(double term) {
    const int exponent = with_bits_of<long long>(term) >> 52 & 0x7FF;
    if (exponent == 0x7FF) return void(specials |= term > 0 ? 1 : term < 0 ? 2 : 3);
    raise(exponent / 32);
    double rest = term * power_of_two(1022 - 32 * top);
#pragma unroll
    for (int place = 0; place < PLACES; ++place) {
      const double rounder = 1.5 * power_of_two(52 - 32 * place), rounded = rest + rounder;
      digits[place] += with_bits_of<long long>(rounded) - with_bits_of<long long>(rounder);
      rest -= rounded - rounder;
    }
  }

  __device__ void merge(Sum other) {
    raise(other.top);
    other.raise(top);
    for (int place = 0; place < PLACES; ++place) digits[place] += other.digits[place];
    specials |= other.specials;
  }
};

} // namespace lop2
