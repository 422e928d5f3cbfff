! Enough of BLAS for the plain calls. It is not given to the translator.
subroutine dgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
  character :: transa, transb
  real(8) :: alpha, beta, a(lda, *), b(ldb, *), c(ldc, *)
  if (transa /= 'N' .or. transb /= 'T' .or. beta /= 0) error stop
  c(:m, :n) = alpha * matmul(a(:m, :k), transpose(b(:n, :k)))
end

subroutine dgemv(trans, m, n, alpha, a, lda, x, incx, beta, y, incy)
  character :: trans
  real(8) :: alpha, beta, a(lda, *), x(incx, *), y(incy, *)
  if (trans /= 'T') error stop
  y(1, :n) = alpha * matmul(x(1, :m), a(:m, :n)) + beta * y(1, :n)
end

subroutine dger(m, n, alpha, x, incx, y, incy, a, lda)
  real(8) :: alpha, x(incx, *), y(incy, *), a(lda, *)
  a(:m, :n) = a(:m, :n) + alpha * spread(x(1, :m), 2, n) * spread(y(1, :n), 1, m)
end

subroutine daxpy(n, alpha, x, incx, y, incy)
  real(8) :: alpha, x(-incx, *), y(incy, *)
  y(1, :n) = y(1, :n) + alpha * x(1, n:1:-1)
end

subroutine dscal(n, alpha, x, incx)
  real(8) :: alpha, x(incx, *)
  x(1, :n) = alpha * x(1, :n)
end

subroutine dcopy(n, x, incx, y, incy)
  real(8) :: x(incx, *), y(incy, *)
  y(1, :n) = x(1, :n)
end

real(8) function ddot(n, x, incx, y, incy)
  real(8) :: x(incx, *), y(incy, *)
  ddot = dot_product(x(1, :n), y(1, :n))
end

real(8) function dnrm2(n, x, incx)
  real(8) :: x(incx, *)
  dnrm2 = norm2(x(1, :n))
end

real(8) function dasum(n, x, incx)
  real(8) :: x(incx, *)
  dasum = sum(abs(x(1, :n)))
end
