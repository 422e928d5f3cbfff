// Of <array>, <span>, <vector>, <memory>, <utility>, <tuple> and <iterator>.
//@ array __array_traits : printf __assert_fail
template <class T, unsigned long N> struct array {
  typedef T value_type;
  T values[N];
  constexpr T &operator[](unsigned long i) { return values[i]; }
  constexpr const T &operator[](unsigned long i) const { return values[i]; }
  constexpr T &at(unsigned long i) { return values[checked(i)]; }
  constexpr const T &at(unsigned long i) const { return values[checked(i)]; }
  // Lanes hand an element that fails this to the program's own kernel, which throws.
  static constexpr unsigned long checked(unsigned long i) {
    if (i >= N) __assert_fail("i < size()", "std::array::at", 0, "");
    return i;
  }
  constexpr T &front() { return values[0]; }
  constexpr const T &front() const { return values[0]; }
  constexpr T &back() { return values[N - 1]; }
  constexpr const T &back() const { return values[N - 1]; }
  constexpr T *data() { return values; }
  constexpr const T *data() const { return values; }
  constexpr T *begin() { return values; }
  constexpr const T *begin() const { return values; }
  constexpr T *end() { return values + N; }
  constexpr const T *end() const { return values + N; }
  constexpr unsigned long size() const { return N; }
  constexpr void fill(const T &value) {
    for (unsigned long i = 0; i < N; i++) values[i] = value;
  }
};
//@ __normal_iterator
// The stand-ins have pointers for iterators.
//@ vector allocator _Vector_base __alloc_traits : __assert_fail
// Kernels only read one of these, which is laid out as the real one.
template <class T> struct allocator;
template <class T, class = allocator<T>> struct vector {
  typedef T value_type, *iterator;
  typedef const T *const_iterator;
  typedef unsigned long size_type;
  T *first, *last, *limit;
  T &operator[](unsigned long i) { return first[i]; }
  const T &operator[](unsigned long i) const { return first[i]; }
  T &at(unsigned long i) { return first[checked(i)]; }
  const T &at(unsigned long i) const { return first[checked(i)]; }
  unsigned long checked(unsigned long i) const {
    if (i >= size()) __assert_fail("i < size()", "std::vector::at", 0, "");
    return i;
  }
  T &front() { return first[0]; }
  const T &front() const { return first[0]; }
  T &back() { return last[-1]; }
  const T &back() const { return last[-1]; }
  T *data() { return first; }
  const T *data() const { return first; }
  T *begin() { return first; }
  const T *begin() const { return first; }
  const T *cbegin() const { return first; }
  T *end() { return last; }
  const T *end() const { return last; }
  const T *cend() const { return last; }
  unsigned long size() const { return last - first; }
  bool empty() const { return first == last; }
};
//@ unique_ptr default_delete shared_ptr __shared_ptr __shared_ptr_access
template <class T> struct without_bounds { typedef T type; };
template <class T> struct without_bounds<T[]> { typedef T type; };
template <class T> struct default_delete;
template <class T, class = default_delete<T>> struct unique_ptr {
  typedef typename without_bounds<T>::type element_type;
  element_type *first;
  element_type &operator[](unsigned long i) const { return first[i]; }
  element_type &operator*() const { return *first; }
  element_type *operator->() const { return first; }
  element_type *get() const { return first; }
  explicit operator bool() const { return first != nullptr; }
  bool operator==(decltype(nullptr)) const { return first == nullptr; }
  bool operator!=(decltype(nullptr)) const { return first != nullptr; }
};
template <class T> struct shared_ptr {
  typedef typename without_bounds<T>::type element_type;
  element_type *first;
  void *count;
  element_type &operator[](long i) const { return first[i]; }
  element_type &operator*() const { return *first; }
  element_type *operator->() const { return first; }
  element_type *get() const { return first; }
  explicit operator bool() const { return first != nullptr; }
  bool operator==(decltype(nullptr)) const { return first == nullptr; }
  bool operator!=(decltype(nullptr)) const { return first != nullptr; }
};
//@ span __extent_storage dynamic_extent : array
constexpr unsigned long dynamic_extent = ~0ul;
template <class T, unsigned long N = dynamic_extent> struct span {
  T *first;
  unsigned long count;
  constexpr span(T *start, unsigned long length) : first(start), count(length) {}
  template <unsigned long M> constexpr span(T (&all)[M]) : first(all), count(M) {}
  template <class All> constexpr span(All &&all, decltype(all.size()) = 0) : first(all.data()), count(all.size()) {}
  constexpr T &operator[](unsigned long i) const { return first[i]; }
  constexpr T *data() const { return first; }
  constexpr T *begin() const { return first; }
  constexpr T *end() const { return first + count; }
  constexpr unsigned long size() const { return count; }
};
//@ size ssize begin end data
template <class T, unsigned long N> constexpr unsigned long size(const T (&)[N]) { return N; }
template <class T, unsigned long N> constexpr T *begin(T (&all)[N]) { return all; }
template <class T, unsigned long N> constexpr T *end(T (&all)[N]) { return all + N; }
template <class T, unsigned long N> constexpr T *data(T (&all)[N]) { return all; }
template <class All> constexpr auto size(const All &all) -> decltype(all.size()) { return all.size(); }
template <class All> constexpr auto begin(All &all) -> decltype(all.begin()) { return all.begin(); }
template <class All> constexpr auto end(All &all) -> decltype(all.end()) { return all.end(); }
template <class All> constexpr auto data(All &all) -> decltype(all.data()) { return all.data(); }
template <class All> constexpr long ssize(const All &all) { return long(size(all)); }
//@ pair make_pair __pair_base
template <class A, class B> struct pair {
  A first;
  B second;
  constexpr pair(const A &a = A(), const B &b = B()) : first(a), second(b) {}
  template <class C, class D> constexpr pair(const pair<C, D> &other) : first(other.first), second(other.second) {}
};
template <class A, class B> constexpr pair<A, B> make_pair(A a, B b) { return pair<A, B>(a, b); }
//@ tuple make_tuple tuple_element
template <class... T> struct tuple;
template <class A, class B> struct tuple<A, B> { A first; B second; };
template <class A, class B, class C> struct tuple<A, B, C> { A first; B second; C third; };
template <class A, class B, class C, class D> struct tuple<A, B, C, D> { A first; B second; C third; D fourth; };
template <class... T> constexpr tuple<T...> make_tuple(T... values) { return {values...}; }
//@ get : array
template <unsigned long I, class T, unsigned long N> constexpr T &get(array<T, N> &all) { return all[I]; }
template <unsigned long I, class T, unsigned long N> constexpr const T &get(const array<T, N> &all) { return all[I]; }
template <unsigned long I, class All> constexpr auto &get(All &&all) {
  if constexpr (I == 0) return all.first;
  else if constexpr (I == 1) return all.second;
  else if constexpr (I == 2) return all.third;
  else return all.fourth;
}
//@ move forward exchange : remove_reference
template <class T> constexpr remove_reference_t<T> &&move(T &&value) { return static_cast<remove_reference_t<T> &&>(value); }
template <class T> constexpr T &&forward(remove_reference_t<T> &value) { return static_cast<T &&>(value); }
template <class T, class U> constexpr T exchange(T &variable, const U &value) {
  const T old = variable;
  variable = value;
  return old;
}
//@ bit_cast : memcpy
template <class To, class From> inline To bit_cast(const From &from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
