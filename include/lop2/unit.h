// What ties a translation to the very source that it was made from.
#ifndef LOP2_UNIT_H
#define LOP2_UNIT_H

// A macro's expansion, as a string.
#define LOP2_TEXT(...) LOP2_QUOTED(__VA_ARGS__)
#define LOP2_QUOTED(...) #__VA_ARGS__

namespace lop2 {

// Its address tells this source file's lambdas from those that another has at the same line of a header. Its value says
// whether the file has announced itself as one that the translator has read.
__attribute__((unused)) static char this_unit;

constexpr bool same_text(const char *a, const char *b) { return *a == *b && (!*a || same_text(a + 1, b + 1)); }

// FNV-1a, as the translator's description.rs has it.
inline unsigned long long fingerprint(const unsigned char *text, unsigned long bytes) {
  unsigned long long hash = 0xcbf29ce484222325;
  while (bytes--) hash = (hash ^ *text++) * 0x100000001b3;
  return hash;
}

} // namespace lop2

#endif
