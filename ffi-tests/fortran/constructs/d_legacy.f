C     KERNELS IN FIXED FORM, WITH IMPLICIT TYPES, JUMPS AND A COMMON
*     BLOCK.
      SUBROUTINE LEGACY(X, K, Y)
      INCLUDE 'legacy.inc'
      DIMENSION X(6), K(2), Y(24), W(3)
      PARAMETER (HALF = 0.5D0, N = 3)
      DATA W /2*0.25D0, -1.5D0/
      SQUARE(T) = T * T + HALF
      DO 11 I = 1, N
      DO 10 J = 1, 2
         IF (X(I) .GT. X(J)) GO TO 10
         Y(1) = Y(1) + W(I) * SQUARE(X(J))
     &        + COEF(J) * M ODE
   10 CONTINUE
   11 CONTINUE
      M = K(1)
   20 M = M + 3
      IF (M .EQ. 5) GOTO 30
      Y(2) = Y(2) + DSQRT(DABS(X(1))) * M
      IF (M .LT. 8) GO TO 20
      Y(3) = 1
   30 DO 40 I = 1, 2
         Y(3 + I) = AMAX1(1.5, FLOAT(K(I))) + ISIGN(2, K(I))
   40 END DO
      DO50I=1.5
      Y(6) = DO50I
      RETURN
      END

      DOUBLE PRECISION FUNCTION LEGACY_FUNCTION(X)
      REAL*8 X
      LEGACY_FUNCTION = X ** 3
      END

      SUBROUTINE SET_LEGACY(IROUND)
      INCLUDE 'legacy.inc'
      MODE = IROUND
      COEF(1) = 0.5D0 * IROUND
      COEF(2) = -2
      END
