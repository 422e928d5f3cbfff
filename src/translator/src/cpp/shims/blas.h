// Of the BLAS, for the few values of one element. library.rs has each section for both precisions, and puts their letter
// and their type into it. Loops over independent results are outermost, where they can be shared out or vectorised.
//@ CBLAS_ORDER CBLAS_LAYOUT CblasRowMajor CblasColMajor CBLAS_TRANSPOSE CblasNoTrans CblasTrans CblasConjTrans CBLAS_UPLO CblasUpper CblasLower CBLAS_DIAG CblasNonUnit CblasUnit
typedef enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor } CBLAS_LAYOUT;
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans, CblasConjTrans };
enum CBLAS_UPLO { CblasUpper = 121, CblasLower };
enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit };
//@ lop2_blas : CBLAS_ORDER
namespace lop2_blas {
// A vector with a negative step runs backwards from its far end.
template <class T> inline T *start(T *x, int n, int step) { return x + (step < 0 ? (1 - n) * step : 0); }
// OpenBLAS has an option beyond these, which only conjugates.
inline bool transposes(int trans) { return trans == CblasTrans || trans == CblasConjTrans; }
// Whether the values of a row of op(A) are next to each other.
inline bool is_by_rows(int order, int trans) { return (order == CblasRowMajor) != transposes(trans); }
// With a beta of 0, y may hold anything.
template <class T> inline void update(T &y, T beta, T term) {
  if (beta == 0) y = term;
  else if (beta == 1) y += term;
  else y = beta * y + term;
}
template <class T> inline T dot(int n, const T *x, int incx, const T *y, int incy) {
  T sum = 0;
  for (int i = 0; i < n; i++) sum += x[i * incx] * y[i * incy];
  return sum;
}
// With an alpha of 0, so may the factors.
template <class T> inline T scaled_dot(T alpha, int n, const T *x, int incx, const T *y, int incy) {
  return alpha == 0 ? T(0) : alpha * dot(n, x, incx, y, incy);
}
inline bool is(const char *option, char capital) { return (*option & ~32) == capital; }
inline int trans(const char *option) { return is(option, 'N') ? CblasNoTrans : CblasTrans; }
inline int uplo(const char *option) { return is(option, 'U') ? CblasUpper : CblasLower; }
inline int diag(const char *option) { return is(option, 'U') ? CblasUnit : CblasNonUnit; }
}
//@ cblas_Xcopy : lop2_blas
inline void cblas_Xcopy(int n, const REAL *x, int incx, REAL *y, int incy) {
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) y[i * incy] = x[i * incx];
}
//@ cblas_Xswap : lop2_blas swap
inline void cblas_Xswap(int n, REAL *x, int incx, REAL *y, int incy) {
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) swap(x[i * incx], y[i * incy]);
}
//@ cblas_Xscal
// Libraries differ on 0 times NaN. Programs that clear a vector this way count on 0.
inline void cblas_Xscal(int n, REAL alpha, REAL *x, int incx) {
  if (incx <= 0) return;
  for (int i = 0; i < n; i++) x[i * incx] = alpha == 0 ? REAL(0) : alpha * x[i * incx];
}
//@ cblas_Xaxpy : lop2_blas
inline void cblas_Xaxpy(int n, REAL alpha, const REAL *x, int incx, REAL *y, int incy) {
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) y[i * incy] += alpha == 0 ? REAL(0) : alpha * x[i * incx];
}
//@ cblas_Xaxpby : lop2_blas
inline void cblas_Xaxpby(int n, REAL alpha, const REAL *x, int incx, REAL beta, REAL *y, int incy) {
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) lop2_blas::update(y[i * incy], beta, alpha == 0 ? REAL(0) : alpha * x[i * incx]);
}
//@ cblas_Xrot : lop2_blas
inline void cblas_Xrot(int n, REAL *x, int incx, REAL *y, int incy, REAL c, REAL s) {
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) {
    const REAL old_x = x[i * incx], old_y = y[i * incy];
    x[i * incx] = c * old_x + s * old_y;
    y[i * incy] = c * old_y - s * old_x;
  }
}
//@ cblas_Xdot : lop2_blas
inline REAL cblas_Xdot(int n, const REAL *x, int incx, const REAL *y, int incy) {
  return lop2_blas::dot(n, lop2_blas::start(x, n, incx), incx, lop2_blas::start(y, n, incy), incy);
}
//@ cblas_Xasum
inline REAL cblas_Xasum(int n, const REAL *x, int incx) {
  REAL sum = 0;
  if (incx <= 0) return sum;
  for (int i = 0; i < n; i++) sum += REAL(::fabs(double(x[i * incx])));
  return sum;
}
//@ cblas_Xnrm2 : lop2_blas
// A power of two keeps the squares from overflow and underflow, and changes no digit.
inline REAL cblas_Xnrm2(int n, const REAL *x, int incx) {
  x = lop2_blas::start(x, n, incx);
  double largest = 0, sum = 0;
  for (int i = 0; i < n; i++) largest = ::fmax(largest, ::fabs(double(x[i * incx])));
  const double scale = largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1.0;
  for (int i = 0; i < n; i++) sum += (scale * x[i * incx]) * (scale * x[i * incx]);
  return REAL(::sqrt(sum) / scale);
}
//@ cblas_iXamax
inline unsigned long cblas_iXamax(int n, const REAL *x, int incx) {
  if (n <= 0 || incx <= 0) return 0;
  int found = 0;
  double largest = ::fabs(double(x[0]));
  for (int i = 1; i < n; i++) {
    const double size = ::fabs(double(x[i * incx]));
    found = size > largest ? i : found;
    largest = size > largest ? size : largest;
  }
  return found;
}
//@ cblas_Xgemv : lop2_blas
inline void cblas_Xgemv(int order, int trans, int m, int n, REAL alpha, const REAL *a, int lda, const REAL *x, int incx,
                        REAL beta, REAL *y, int incy) {
  const bool by_rows = lop2_blas::is_by_rows(order, trans);
  const int down = by_rows ? lda : 1, along = by_rows ? 1 : lda;
  const int columns = lop2_blas::transposes(trans) ? m : n;
  const int rows = columns <= 0 ? 0 : lop2_blas::transposes(trans) ? n : m;
  x = lop2_blas::start(x, columns, incx);
  y = lop2_blas::start(y, rows, incy);
  for (int i = 0; i < rows; i++)
    lop2_blas::update(y[i * incy], beta, lop2_blas::scaled_dot(alpha, columns, a + i * down, along, x, incx));
}
//@ cblas_Xger : lop2_blas
inline void cblas_Xger(int order, int m, int n, REAL alpha, const REAL *x, int incx, const REAL *y, int incy, REAL *a,
                       int lda) {
  const int down = order == CblasRowMajor ? lda : 1, along = order == CblasRowMajor ? 1 : lda;
  x = lop2_blas::start(x, m, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) a[i * down + j * along] += alpha == 0 ? REAL(0) : alpha * x[i * incx] * y[j * incy];
}
//@ cblas_Xsymv : lop2_blas
inline void cblas_Xsymv(int order, int uplo, int n, REAL alpha, const REAL *a, int lda, const REAL *x, int incx, REAL beta,
                        REAL *y, int incy) {
  // Of two indices, the steps of the lesser and of the greater.
  const bool is_upper_by_rows = (order == CblasRowMajor) == (uplo == CblasUpper);
  const int lesser = is_upper_by_rows ? lda : 1, greater = is_upper_by_rows ? 1 : lda;
  x = lop2_blas::start(x, n, incx);
  y = lop2_blas::start(y, n, incy);
  for (int i = 0; i < n; i++) {
    const REAL before = lop2_blas::scaled_dot(alpha, i, a + i * greater, lesser, x, incx);
    const REAL rest = lop2_blas::scaled_dot(alpha, n - i, a + i * (lesser + greater), greater, x + i * incx, incx);
    lop2_blas::update(y[i * incy], beta, before + rest);
  }
}
//@ cblas_Xtrmv : lop2_blas
inline void cblas_Xtrmv(int order, int uplo, int trans, int diag, int n, const REAL *a, int lda, REAL *x, int incx) {
  const bool by_rows = lop2_blas::is_by_rows(order, trans), is_upper = (uplo == CblasUpper) != lop2_blas::transposes(trans);
  const int down = by_rows ? lda : 1, along = by_rows ? 1 : lda;
  x = lop2_blas::start(x, n, incx);
  // The longest row is first, so each reads only values that have not been replaced.
  for (int done = 0; done < n; done++) {
    const int i = is_upper ? done : n - 1 - done, first = is_upper ? i + 1 : 0;
    const REAL others = lop2_blas::dot<REAL>(n - 1 - done, a + i * down + first * along, along, x + first * incx, incx);
    x[i * incx] = (diag == CblasUnit ? x[i * incx] : a[i * (down + along)] * x[i * incx]) + others;
  }
}
//@ cblas_Xtrsv : lop2_blas
inline void cblas_Xtrsv(int order, int uplo, int trans, int diag, int n, const REAL *a, int lda, REAL *x, int incx) {
  const bool by_rows = lop2_blas::is_by_rows(order, trans), is_upper = (uplo == CblasUpper) != lop2_blas::transposes(trans);
  const int down = by_rows ? lda : 1, along = by_rows ? 1 : lda;
  x = lop2_blas::start(x, n, incx);
  for (int done = 0; done < n; done++) {
    const int i = is_upper ? n - 1 - done : done, first = is_upper ? i + 1 : 0;
    const REAL rest = x[i * incx] - lop2_blas::dot<REAL>(done, a + i * down + first * along, along, x + first * incx, incx);
    x[i * incx] = diag == CblasUnit ? rest : rest / a[i * (down + along)];
  }
}
//@ cblas_Xgemm : lop2_blas
inline void cblas_Xgemm(int order, int trans_a, int trans_b, int m, int n, int k, REAL alpha, const REAL *a, int lda,
                        const REAL *b, int ldb, REAL beta, REAL *c, int ldc) {
  const bool a_by_rows = lop2_blas::is_by_rows(order, trans_a), b_by_rows = lop2_blas::is_by_rows(order, trans_b);
  const int a_down = a_by_rows ? lda : 1, a_along = a_by_rows ? 1 : lda;
  const int b_down = b_by_rows ? ldb : 1, b_along = b_by_rows ? 1 : ldb;
  const bool by_rows = order == CblasRowMajor;
  const int lines = by_rows ? m : n, length = by_rows ? n : m;
  for (int line = 0; line < lines; line++) {
    for (int at = 0; at < length; at++) {
      const int i = by_rows ? line : at, j = by_rows ? at : line;
      const REAL term = lop2_blas::scaled_dot(alpha, k, a + i * a_down, a_along, b + j * b_along, b_down);
      lop2_blas::update(c[line * ldc + at], beta, term);
    }
  }
}
//@ Xcopy_ : cblas_Xcopy
inline void Xcopy_(const int *n, const REAL *x, const int *incx, REAL *y, const int *incy) {
  cblas_Xcopy(*n, x, *incx, y, *incy);
}
//@ Xscal_ : cblas_Xscal
inline void Xscal_(const int *n, const REAL *alpha, REAL *x, const int *incx) { cblas_Xscal(*n, *alpha, x, *incx); }
//@ Xaxpy_ : cblas_Xaxpy
inline void Xaxpy_(const int *n, const REAL *alpha, const REAL *x, const int *incx, REAL *y, const int *incy) {
  cblas_Xaxpy(*n, *alpha, x, *incx, y, *incy);
}
//@ Xdot_ : cblas_Xdot
inline REAL Xdot_(const int *n, const REAL *x, const int *incx, const REAL *y, const int *incy) {
  return cblas_Xdot(*n, x, *incx, y, *incy);
}
//@ Xnrm2_ : cblas_Xnrm2
inline REAL Xnrm2_(const int *n, const REAL *x, const int *incx) { return cblas_Xnrm2(*n, x, *incx); }
//@ Xgemv_ : cblas_Xgemv
// Some callers add the length of each string.
inline void Xgemv_(const char *trans, const int *m, const int *n, const REAL *alpha, const REAL *a, const int *lda,
                   const REAL *x, const int *incx, const REAL *beta, REAL *y, const int *incy, long length = 1) {
  cblas_Xgemv(CblasColMajor, lop2_blas::trans(trans), *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);
}
//@ Xger_ : cblas_Xger
inline void Xger_(const int *m, const int *n, const REAL *alpha, const REAL *x, const int *incx, const REAL *y,
                  const int *incy, REAL *a, const int *lda) {
  cblas_Xger(CblasColMajor, *m, *n, *alpha, x, *incx, y, *incy, a, *lda);
}
//@ Xsymv_ : cblas_Xsymv
inline void Xsymv_(const char *uplo, const int *n, const REAL *alpha, const REAL *a, const int *lda, const REAL *x,
                   const int *incx, const REAL *beta, REAL *y, const int *incy, long length = 1) {
  cblas_Xsymv(CblasColMajor, lop2_blas::uplo(uplo), *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);
}
//@ Xtrmv_ : cblas_Xtrmv
inline void Xtrmv_(const char *uplo, const char *trans, const char *diag, const int *n, const REAL *a, const int *lda,
                   REAL *x, const int *incx, long length1 = 1, long length2 = 1, long length3 = 1) {
  cblas_Xtrmv(CblasColMajor, lop2_blas::uplo(uplo), lop2_blas::trans(trans), lop2_blas::diag(diag), *n, a, *lda, x, *incx);
}
//@ Xgemm_ : cblas_Xgemm
inline void Xgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k, const REAL *alpha,
                   const REAL *a, const int *lda, const REAL *b, const int *ldb, const REAL *beta, REAL *c, const int *ldc,
                   long length1 = 1, long length2 = 1) {
  cblas_Xgemm(CblasColMajor, lop2_blas::trans(trans_a), lop2_blas::trans(trans_b), *m, *n, *k, *alpha, a, *lda, b, *ldb,
              *beta, c, *ldc);
}
