// What all code from `lop2 translate` includes.
#ifndef LOP2_TRANSLATED_H
#define LOP2_TRANSLATED_H

#include "lanes.h"
#include "unit.h"

namespace lop2 {

// Says what this source file does, in place of the worst that prelude.h would say.
static inline void announce_as_read(const lop2_looks &looks) {
  this_unit = 1;
  lop2_announce_looks(&looks);
}

} // namespace lop2

#endif
