// Of <algorithm>, <numeric> and <functional>. The only iterators are pointers.
//@ min initializer_list
template <class T, class F> constexpr const T &min(const T &a, const T &b, F less) { return less(b, a) ? b : a; }
template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T, int N> constexpr T min(const T (&all)[N]) {
  T least = all[0];
  for (int i = 1; i < N; i++) least = all[i] < least ? all[i] : least;
  return least;
}
//@ max
template <class T, class F> constexpr const T &max(const T &a, const T &b, F less) { return less(a, b) ? b : a; }
template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T, int N> constexpr T max(const T (&all)[N]) {
  T most = all[0];
  for (int i = 1; i < N; i++) most = most < all[i] ? all[i] : most;
  return most;
}
//@ clamp
template <class T> constexpr const T &clamp(const T &x, const T &low, const T &high) {
  return x < low ? low : high < x ? high : x;
}
//@ swap
template <class T> inline void swap(T &a, T &b) {
  T first = a;
  a = b;
  b = first;
}
//@ fill
template <class T, class V> inline void fill(T *first, T *last, const V &value) {
  for (; first != last; ++first) *first = value;
}
//@ fill_n
template <class T, class N, class V> inline T *fill_n(T *first, N count, const V &value) {
  for (N i = 0; i < count; i++) *first++ = value;
  return first;
}
//@ copy
template <class T, class U> inline U *copy(T *first, T *last, U *to) {
  while (first != last) *to++ = *first++;
  return to;
}
//@ copy_n
template <class T, class N, class U> inline U *copy_n(T *first, N count, U *to) {
  for (N i = 0; i < count; i++) *to++ = *first++;
  return to;
}
//@ minmax : pair
template <class T> constexpr pair<const T &, const T &> minmax(const T &a, const T &b) {
  return pair<const T &, const T &>(b < a ? b : a, b < a ? a : b);
}
//@ min_element
template <class T> constexpr T *min_element(T *first, T *last) {
  T *least = first;
  for (; first != last; ++first) least = *first < *least ? first : least;
  return least;
}
//@ max_element
template <class T> constexpr T *max_element(T *first, T *last) {
  T *most = first;
  for (; first != last; ++first) most = *most < *first ? first : most;
  return most;
}
//@ accumulate
template <class T, class V> constexpr V accumulate(T *first, T *last, V total) {
  for (; first != last; ++first) total = total + *first;
  return total;
}
template <class T, class V, class F> constexpr V accumulate(T *first, T *last, V total, F combine) {
  for (; first != last; ++first) total = combine(total, *first);
  return total;
}
//@ inner_product
template <class T, class U, class V> constexpr V inner_product(T *first, T *last, U *other, V total) {
  while (first != last) total = total + *first++ * *other++;
  return total;
}
//@ transform
template <class T, class U, class F> constexpr U *transform(T *first, T *last, U *to, F function) {
  while (first != last) *to++ = function(*first++);
  return to;
}
template <class T, class S, class U, class F> constexpr U *transform(T *first, T *last, S *other, U *to, F function) {
  while (first != last) *to++ = function(*first++, *other++);
  return to;
}
//@ for_each
template <class T, class F> constexpr void for_each(T *first, T *last, F function) {
  while (first != last) function(*first++);
}
//@ any_of all_of
template <class T, class F> constexpr bool any_of(T *first, T *last, F test) {
  for (; first != last; ++first)
    if (test(*first)) return true;
  return false;
}
template <class T, class F> constexpr bool all_of(T *first, T *last, F test) {
  for (; first != last; ++first)
    if (!test(*first)) return false;
  return true;
}
//@ sort stable_sort : less swap
template <class T, class F = less<>> inline void sort(T *first, T *last, F is_before = F()) {
  for (T *next = first; next != last; ++next)
    for (T *at = next; at != first && is_before(at[0], at[-1]); --at) swap(at[0], at[-1]);
}
template <class... A> inline void stable_sort(A... arguments) { sort(arguments...); }
//@ lower_bound upper_bound
template <bool Upper, class T, class V> constexpr T *bound(T *first, T *last, const V &value) {
  while (first != last) {
    T *const middle = first + (last - first) / 2;
    if (Upper ? !(value < *middle) : *middle < value) first = middle + 1;
    else last = middle;
  }
  return first;
}
template <class T, class V> constexpr T *lower_bound(T *first, T *last, const V &v) { return bound<false>(first, last, v); }
template <class T, class V> constexpr T *upper_bound(T *first, T *last, const V &v) { return bound<true>(first, last, v); }
//@ distance
template <class T> constexpr long distance(T *first, T *last) { return last - first; }
//@ plus
template <class T = void> struct plus {
  constexpr auto operator()(const T &a, const T &b) const { return T(a + b); }
};
template <> struct plus<void> {
  template <class A, class B> constexpr auto operator()(const A &a, const B &b) const { return a + b; }
};
//@ multiplies
template <class T = void> struct multiplies {
  constexpr auto operator()(const T &a, const T &b) const { return T(a * b); }
};
template <> struct multiplies<void> {
  template <class A, class B> constexpr auto operator()(const A &a, const B &b) const { return a * b; }
};
//@ less
template <class T = void> struct less {
  constexpr auto operator()(const T &a, const T &b) const { return a < b; }
};
template <> struct less<void> {
  template <class A, class B> constexpr auto operator()(const A &a, const B &b) const { return a < b; }
};
//@ greater
template <class T = void> struct greater {
  constexpr auto operator()(const T &a, const T &b) const { return a > b; }
};
template <> struct greater<void> {
  template <class A, class B> constexpr auto operator()(const A &a, const B &b) const { return a > b; }
};
