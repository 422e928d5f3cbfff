// Lets the emulated GPU run a kernel of upstream's generated code, which has a name and arguments of its own.
#include <utility>

#define __global__
#define __launch_bounds__(threads)

namespace lop2 {
template <class... T, size_t... I> static void unpack(void (*kernel)(T...), void *const *arguments, std::index_sequence<I...>) {
  kernel(*static_cast<T *>(arguments[I])...);
}
template <class... T> static void unpack(void (*kernel)(T...), void *const *arguments) {
  unpack(kernel, arguments, std::index_sequence_for<T...>());
}
} // namespace lop2

#define LOP2_NAMED_ENTRY(name)                                                             \
  extern "C" void lop2_emulate(unsigned blocks, unsigned block_threads, const void *raw) { \
    static void *const *arguments;                                                         \
    arguments = static_cast<void *const *>(raw);                                           \
    lop2::emulate(blocks, block_threads, [] { lop2::unpack(name, arguments); });           \
  }
