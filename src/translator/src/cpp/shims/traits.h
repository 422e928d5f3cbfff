// Of <type_traits> and <concepts>.
//@ integral_constant bool_constant true_type false_type
template <class T, T Value> struct integral_constant {
  static constexpr T value = Value;
  constexpr operator T() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
//@ is_same is_same_v : bool_constant
template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
//@ conditional conditional_t
template <bool, class A, class B> struct conditional { typedef A type; };
template <class A, class B> struct conditional<false, A, B> { typedef B type; };
template <bool Test, class A, class B> using conditional_t = typename conditional<Test, A, B>::type;
//@ enable_if enable_if_t
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool Test, class T = void> using enable_if_t = typename enable_if<Test, T>::type;
//@ remove_const remove_const_t
template <class T> struct remove_const { typedef T type; };
template <class T> struct remove_const<const T> { typedef T type; };
template <class T> using remove_const_t = typename remove_const<T>::type;
//@ remove_cv remove_cv_t
template <class T> struct remove_cv { typedef T type; };
template <class T> struct remove_cv<const T> { typedef T type; };
template <class T> struct remove_cv<volatile T> { typedef T type; };
template <class T> struct remove_cv<const volatile T> { typedef T type; };
template <class T> using remove_cv_t = typename remove_cv<T>::type;
//@ remove_pointer remove_pointer_t
template <class T> struct remove_pointer { typedef T type; };
template <class T> struct remove_pointer<T *> { typedef T type; };
template <class T> struct remove_pointer<T *const> { typedef T type; };
template <class T> using remove_pointer_t = typename remove_pointer<T>::type;
//@ remove_reference remove_reference_t
template <class T> struct remove_reference { typedef T type; };
template <class T> struct remove_reference<T &> { typedef T type; };
template <class T> struct remove_reference<T &&> { typedef T type; };
template <class T> using remove_reference_t = typename remove_reference<T>::type;
//@ remove_cvref_t : remove_cv remove_reference
template <class T> using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
//@ declval
template <class T> T &&declval();
//@ decay decay_t : declval
template <class T> T decayed(T);
template <class T> struct decay { typedef decltype(decayed(declval<T>())) type; };
template <class T> using decay_t = typename decay<T>::type;
//@ common_type common_type_t : decay
template <class A, class B> struct common_type : decay<decltype(false ? declval<A>() : declval<B>())> {};
template <class A, class B> using common_type_t = typename common_type<A, B>::type;
//@ is_floating_point is_floating_point_v is_integral is_integral_v is_arithmetic is_arithmetic_v : is_same remove_cv
template <class T, class... Any> constexpr bool is_among = (is_same_v<remove_cv_t<T>, Any> || ...);
template <class T> constexpr bool is_floating_point_v = is_among<T, float, double, long double>;
template <class T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <class T> constexpr bool is_integral_v = is_among<T, bool, char, signed char, unsigned char, short, unsigned short, int,
  unsigned, long, unsigned long, long long, unsigned long long, wchar_t, char16_t, char32_t>;
template <class T> struct is_integral : bool_constant<is_integral_v<T>> {};
template <class T> constexpr bool is_arithmetic_v = is_floating_point_v<T> || is_integral_v<T>;
template <class T> struct is_arithmetic : bool_constant<is_arithmetic_v<T>> {};
//@ floating_point integral same_as : is_integral
template <class T> concept floating_point = is_floating_point_v<T>;
template <class T> concept integral = is_integral_v<T>;
template <class A, class B> concept same_as = is_same_v<A, B>;
