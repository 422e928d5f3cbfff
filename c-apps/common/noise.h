// Numbers that look random and depend only on their input, so that all ranks agree on them.
#pragma once

#include <cstdint>

namespace app {

// The finaliser of SplitMix64.
inline std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Where a lattice of `count` points from 0 to 1 has point `at`, once that is moved by up to 15% of the spacing.
// The ends stay. Each axis, 0 to 2, uses its own part of `noise`.
inline double jittered(int at, int count, std::uint64_t noise, int axis) {
  const double shift = int(noise >> 20 * axis & 0xfffff) * (0.3 / 0xfffff) - 0.15;
  return (at == 0 || at == count - 1 ? at : at + shift) / (count - 1);
}

} // namespace app
