// What the C++ layer knows about the type behind a pointer: its name, and how to reduce it.
#ifndef LOP2_TYPES_H
#define LOP2_TYPES_H

#include <type_traits>
#include <utility>

#include "../op_lib_core.h"

namespace lop2 {

// The type string of a type that has a fixed one, else NULL.
inline const char *type_name(const void *) { return nullptr; }
inline const char *type_name(const double *) { return "double"; }
inline const char *type_name(const float *) { return "float"; }
inline const char *type_name(const int *) { return "int"; }
inline const char *type_name(const uint *) { return "uint"; }
inline const char *type_name(const ll *) { return "ll"; }
inline const char *type_name(const ull *) { return "ull"; }
inline const char *type_name(const bool *) { return "bool"; }

// Whether the type string `type` is `name`, with or without ":soa".
inline bool spells(const char *type, const char *name) {
  const size_t length = strlen(name);
  return type && strncmp(type, name, length) == 0 && (!type[length] || strcmp(type + length, ":soa") == 0);
}

// Whether `type` is the string of one of the types `Named` that cannot stand for a T.
template <class T> bool misnames(const char *) { return false; }
template <class T, class Named, class... Others> bool misnames(const char *type) {
  const bool other_kind = std::is_arithmetic<T>::value && std::is_floating_point<T>::value != std::is_floating_point<Named>::value;
  const bool differs = sizeof(T) != sizeof(Named) || other_kind;
  return (differs && spells(type, type_name(static_cast<const Named *>(nullptr)))) || misnames<T, Others...>(type);
}

// The library keeps values at any alignment.
template <class T> struct Unaligned {
  alignas(T) unsigned char bytes[sizeof(T)];
  explicit Unaligned(const void *from) { memcpy(bytes, from, sizeof bytes); }
  T &value() { return *reinterpret_cast<T *>(bytes); }
};

// Overloads that take `Preferred` win over those that take `Possible`, and those over `...`.
struct Possible {};
struct Preferred : Possible {};

template <class T> auto add(T &sum, T &term, Preferred) -> decltype(void(sum += term)) { sum += term; }
template <class T> auto add(T &sum, T &term, Possible) -> decltype(void(sum = sum + term)) { sum = sum + term; }
template <class T> auto less(T &a, T &b, Preferred) -> decltype(bool(a < b)) { return a < b; }
template <class T> auto less(T &a, T &b, Possible) -> decltype(bool(b > a)) { return b > a; }

template <class T, class = decltype(T(), add(std::declval<T &>(), std::declval<T &>(), Preferred()))>
void describe_sums(lop2_type_ops &ops, Preferred) {
  ops.zero = [](void *value) {
    const T zero = T();
    memcpy(value, static_cast<const void *>(&zero), sizeof zero);
  };
  ops.add = [](void *sum, const void *term) {
    Unaligned<T> a(sum), b(term);
    add(a.value(), b.value(), Preferred());
    memcpy(sum, a.bytes, sizeof(T));
  };
}
template <class T> void describe_sums(lop2_type_ops &, ...) {}

template <class T, class = decltype(less(std::declval<T &>(), std::declval<T &>(), Preferred()))>
void describe_order(lop2_type_ops &ops, Preferred) {
  ops.less = [](const void *a, const void *b) { return less(Unaligned<T>(a).value(), Unaligned<T>(b).value(), Preferred()); };
}
template <class T> void describe_order(lop2_type_ops &, ...) {}

// Tells the library how to reduce a type that it does not know by itself.
template <class T> void declare_type(const T *data, const char *type) {
  if (type_name(data)) return;
  lop2_type_ops ops = {};
  describe_sums<T>(ops, Preferred());
  describe_order<T>(ops, Preferred());
  lop2_declare_type(type, sizeof(T), ops);
}

} // namespace lop2

#endif
