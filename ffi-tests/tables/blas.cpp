// Kernels that call the BLAS give the answers of the system's library. Values are small whole numbers, so most are exact.
#include <cblas.h>

#include "../support/whole.h"

extern "C" {
void dgemv_(const char *, int *, int *, double *, double *, int *, const double *, int *, double *, double *, int *);
void dgemm_(const char *, const char *, int *, int *, int *, double *, double *, int *, const double *, int *, double *,
            double *, int *);
double ddot_(int *, double *, int *, const double *, int *);
}

const int dim = 20;
double *table;

// Each element has other options.
struct Options {
  CBLAS_ORDER order;
  CBLAS_TRANSPOSE trans, other_trans;
  CBLAS_UPLO uplo;
  CBLAS_DIAG diag;
  int incx, incy, alpha, beta;
  explicit Options(int n)
      : order(n & 1 ? CblasRowMajor : CblasColMajor), trans(n & 2 ? CblasTrans : CblasNoTrans),
        other_trans(n & 4 ? CblasConjTrans : CblasNoTrans), uplo(n & 4 ? CblasUpper : CblasLower),
        diag(n & 8 ? CblasUnit : CblasNonUnit), incx(n & 16 ? -2 : 1), incy(n & 32 ? 2 : -1), alpha(n % 3), beta(n % 5 - 1) {}
};

#define KERNELS(T, P)                                                                                                  \
  inline void P##_vectors(const int *n, const T *x, T *y) {                                                            \
    const Options o(*n);                                                                                               \
    cblas_##P##copy(3, x, o.incx, y, o.incy);                                                                          \
    cblas_##P##axpy(3, o.alpha, x + 5, o.incx, y, o.incy);                                                             \
    cblas_##P##scal(2, o.beta, y, 2);                                                                                  \
    cblas_##P##swap(3, y, o.incx, y + 6, o.incy);                                                                      \
    cblas_##P##rot(3, y, o.incx, y + 6, o.incy, 2, 3);                                                                 \
    y[12] = cblas_##P##dot(4, x, o.incx, x + 9, o.incy);                                                               \
    y[13] = cblas_##P##asum(4, y, 2) + T(cblas_i##P##amax(5, y, 2));                                                   \
    const T sides[] = {3 * x[0], 99, -4 * x[0]};                                                                       \
    y[14] = round(1000 * cblas_##P##nrm2(2, sides, 2));                                                                \
  }                                                                                                                    \
  inline void P##_matrices(const int *n, const T *x, T *y) {                                                           \
    const Options o(*n);                                                                                               \
    if (o.beta == 0) y[0] = NAN;                                                                                       \
    cblas_##P##gemv(o.order, o.trans, 2, 3, o.alpha, x, 4, x + 12, o.incx, o.beta, y, o.incy);                         \
    cblas_##P##symv(o.order, o.uplo, 3, o.alpha, x, 4, x + 12, o.incx, o.beta, y + 5, o.incy);                         \
    cblas_##P##ger(o.order, 2, 3, o.alpha, x, o.incx, x + 6, o.incy, y + 10, 3);                                       \
  }                                                                                                                    \
  inline void P##_triangles(const int *n, const T *x, T *y) {                                                          \
    const Options o(*n);                                                                                               \
    T a[12];                                                                                                           \
    for (int i = 0; i < 12; i++) a[i] = i % 5 ? x[i] : 2;                                                              \
    cblas_##P##trmv(o.order, o.uplo, o.trans, o.diag, 3, a, 4, y, o.incx);                                             \
    cblas_##P##trsv(o.order, o.uplo, o.trans, o.diag, 3, a, 4, y + 5, o.incx);                                         \
  }                                                                                                                    \
  inline void P##_products(const int *n, const T *x, T *y) {                                                           \
    const Options o(*n);                                                                                               \
    if (o.beta == 0) y[0] = NAN;                                                                                       \
    cblas_##P##gemm(o.order, o.trans, o.other_trans, 2, 3, 4, o.alpha, x, 4, x + 1, 5, o.beta, y, 4);                  \
  }
KERNELS(double, d)
KERNELS(float, s)

inline void d_literal(const int *, const double *x, double *y) {
  double product[4];
  cblas_dgemv(CblasColMajor, CblasTrans, 3, 4, 2.0, table, 3, x, 1, 0.0, product, 1);
  cblas_daxpy(4, x[5], product, 1, y, 1);
}

inline void d_fortran(const int *, const double *x, double *y) {
  int m = 2, n = 3, one = 1;
  double alpha = 2, beta = 1;
  dgemv_("t", &m, &n, &alpha, table, &m, x, &one, &beta, y, &one);
  dgemm_("N", "T", &m, &m, &n, &alpha, table, &m, x, &m, &beta, y + 4, &m);
  y[9] = ddot_(&n, table, &one, x, &m);
}

#define RUN(kernel, T)                                                                                                 \
  do {                                                                                                                 \
    whole::Dat<T> x(cells, dim, #T, "x"), y(cells, dim, #T, #kernel);                                                  \
    op_par_loop(kernel, #kernel, cells.handle, op_arg_idx(-1, OP_ID), op_arg_dat(x.handle, -1, OP_ID, dim, #T, OP_READ), \
                op_arg_dat(y.handle, -1, OP_ID, dim, #T, OP_RW));                                                      \
    for (int cell = 0; cell < cells.size; cell++) kernel(&cell, x[cell], y[cell]);                                     \
    y.check();                                                                                                         \
  } while (false)

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  table = new double[12]{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};
  whole::Set cells(64 * 15, "cells");
  RUN(d_vectors, double);
  RUN(d_matrices, double);
  RUN(d_triangles, double);
  RUN(d_products, double);
  RUN(s_vectors, float);
  RUN(s_matrices, float);
  RUN(s_triangles, float);
  RUN(s_products, float);
  RUN(d_literal, double);
  RUN(d_fortran, double);
  op_exit();
}
