// The body of an untranslated loop, which takes any arguments that fit its kernel's parameters.
#ifndef LOP2_PLAIN_LOOP_H
#define LOP2_PLAIN_LOOP_H

#include <type_traits>
#include <vector>

#include "../op_lib_core.h"
#include "captures.h"
#include "exceptions.h"
#include "layout.h"
#include "unit.h"

namespace lop2 {

// A loop's name, and where it stands: that is how a translated lambda is found.
struct loop_name {
  const char *text, *file;
  int line;
  const void *unit;
  loop_name(const char *name, const char *in = __builtin_FILE(), int at = __builtin_LINE(), const void *of = &this_unit)
      : text(name), file(in), line(at), unit(of) {}
};

// What a kernel's parameters point at.
template <class... T> struct Parameters {};
template <class Kernel, class... T> Parameters<T...> parameters_of(void (Kernel::*)(T *...) const) { return {}; }

template <class T> struct ValueBytes : std::integral_constant<int, sizeof(T)> {};
template <class T> struct ValueBytes<T *> : ValueBytes<typename std::remove_cv<T>::type> {};
template <> struct ValueBytes<void> : std::integral_constant<int, 0> {};

template <class T> struct Takes : std::integral_constant<int, std::is_const<T>::value ? LOP2_TAKES_CONST : LOP2_TAKES_MUTABLE> {};
template <class T> struct Takes<T *> : std::integral_constant<int, LOP2_TAKES_VECTOR | Takes<T>::value> {};
template <class T> struct Takes<T *const> : Takes<T *> {};

// Finds an element's pointer for one parameter. Only an index argument, which holds ints, needs `index`.
template <class T> LOP2_INLINE void *locate(const lop2_binding &arg, int element, int slot, int &index) {
  const int target = arg.map ? entry(arg, element, slot) : element;
  if (ValueBytes<T>::value > static_cast<int>(sizeof index) || arg.kind != OP_ARG_IDX) return row(arg, target);
  index = number(arg, target);
  return &index;
}

template <class T> class Cursor {
public:
  explicit Cursor(const lop2_binding &binding) : arg(binding) {}
  LOP2_INLINE T *at(int element) { return static_cast<T *>(locate<T>(arg, element, 0, index)); }

private:
  const lop2_binding arg;
  int index = 0;
};

// A vector argument gives the kernel a pointer for each of its slots.
template <class T> class Cursor<T *> {
public:
  explicit Cursor(const lop2_binding &binding) : arg(binding), pointers(binding.slots), indices(binding.slots) {}
  T **at(int element) {
    for (int slot = 0; slot < arg.slots; ++slot)
      pointers[slot] = static_cast<T *>(locate<T *>(arg, element, slot, indices[slot]));
    return pointers.data();
  }

private:
  const lop2_binding arg;
  std::vector<T *> pointers;
  std::vector<int> indices;
};

// std::integer_sequence, which programs that build as C++11 lack.
template <int... I> struct Positions {};
template <int N, int... I> struct CountTo : CountTo<N - 1, N - 1, I...> {};
template <int... I> struct CountTo<0, I...> { typedef Positions<I...> type; };

template <class Kernel, class... T> struct PlainLoop {
  LOP2_INLINE static void sweep(const Kernel &kernel, int begin, int end, Cursor<T>... cursors) {
    int element = begin;
    LOP2_TRY {
      for (; element < end; ++element) kernel(cursors.at(element)...);
    }
    LOP2_CATCH(element)
  }

  template <int... I> static void start(const Kernel &kernel, const lop2_binding *args, int begin, int end, Positions<I...>) {
    static_cast<void>(args);
    sweep(kernel, begin, end, Cursor<T>(args[I])...);
  }

  static void body(const void *closure, const lop2_binding *args, int begin, int end) noexcept {
    start(*static_cast<const Kernel *>(closure), args, begin, end, typename CountTo<sizeof...(T)>::type());
  }
};

template <class Kernel, class... T, class... Args>
void run(const void *address, const lop2_object *object, const Kernel &kernel, Parameters<T...>, loop_name name,
         op_set set, const Args &...args) {
  static_assert(sizeof...(T) == sizeof...(Args), "op_par_loop needs one op_arg for each parameter of the kernel");
  // Each array has an extra item, since none may be empty.
  static const int value_bytes[] = {ValueBytes<typename std::remove_cv<T>::type>::value..., 0};
  static const int takes[] = {Takes<T>::value..., 0};
  const op_arg list[] = {args..., op_arg()};
  // Compilers take designators before C++20, and `__extension__` keeps them from saying so.
  __extension__ const lop2_call call = {
      .kernel = address,
      .name = name.text,
      .file = name.file,
      .line = name.line,
      .body = PlainLoop<Kernel, typename std::remove_cv<T>::type...>::body,
      .closure = &kernel,
      .value_bytes = value_bytes,
      .takes = takes,
      .unit = name.unit,
      .object = object,
  };
  lop2_par_loop(&call, set, sizeof...(Args), list);
  if (void *exception = lop2_take_exception()) throw_again(exception);
}

} // namespace lop2

#endif
