// Takes a kernel's exception past the library, through which nothing may unwind: see src/ffi/loops/exceptions.rs.
#ifndef LOP2_EXCEPTIONS_H
#define LOP2_EXCEPTIONS_H

#include <exception>

#include "loop_abi.h"

#undef LOP2_TRY
#undef LOP2_CATCH
#if defined __cpp_exceptions || defined __EXCEPTIONS

// These stand round a body's loop over elements. Compilers drop them where the kernel cannot throw.
#define LOP2_TRY try
#define LOP2_CATCH(element) catch (...) { lop2::hand_over_exception(element); }

namespace lop2 {

inline void discard_exception(void *handle) { delete static_cast<std::exception_ptr *>(handle); }

__attribute__((cold)) inline void hand_over_exception(int element) noexcept {
  lop2_kernel_threw(element, new std::exception_ptr(std::current_exception()), discard_exception);
}

} // namespace lop2

#else
#define LOP2_TRY
#define LOP2_CATCH(element)
#endif

namespace lop2 {

// Even a file without exceptions may run a body from one that has them.
__attribute__((cold, noreturn)) inline void throw_again(void *handle) {
  const std::exception_ptr *kept = static_cast<std::exception_ptr *>(handle), exception = *kept;
  delete kept;
  std::rethrow_exception(exception);
}

} // namespace lop2

#endif
