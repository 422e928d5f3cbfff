C     SHARED BY constructs/*.f
      IMPLICIT REAL*8 (A-H, O-Z)
      COMMON /SETUP/ COEF(2), MODE
