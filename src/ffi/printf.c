/* Stable Rust cannot define a variadic function, so op_printf jumps here. */
#include <stdarg.h>
#include <stdio.h>

int op_is_root(void);

__attribute__((visibility("hidden"))) void lop2_printf(const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (op_is_root()) vprintf(format, values);
  va_end(values);
}
