// A fixed pseudo-random permutation that needs no table, so that each rank can shuffle just its own rows.
#pragma once

#include <cstdint>
#include <utility>

#include "noise.h"

namespace app {

// A Feistel network permutes the numbers of 2 * half_bits bits. Repeating it until the result is below
// `size` restricts it to [0, size).
class Shuffle {
public:
  // The identity.
  Shuffle() = default;

  Shuffle(int size, std::uint64_t seed) : size_(size), seed_(seed), half_bits_(1) {
    while (std::int64_t{1} << (2 * half_bits_) < size)
      ++half_bits_;
  }

  int forward(int index) const { return walk(index, 0, 1); }
  int backward(int index) const { return walk(index, rounds - 1, -1); }

private:
  static constexpr int rounds = 4;

  int walk(int index, int first_round, int step) const {
    if (half_bits_ == 0)
      return index;
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    std::uint64_t bits = index;
    do {
      std::uint64_t left = bits >> half_bits_, right = bits & mask;
      for (int round = first_round; round >= 0 && round < rounds; round += step) {
        left ^= mix((seed_ * rounds + round) << 32 | right) & mask;
        std::swap(left, right);
      }
      bits = right << half_bits_ | left;
    } while (bits >= size_);
    return static_cast<int>(bits);
  }

  std::uint64_t size_ = 0;
  std::uint64_t seed_ = 0;
  int half_bits_ = 0;
};

} // namespace app
