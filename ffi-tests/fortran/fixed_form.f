C     An old-style program, with an external kernel that names no module.
      PROGRAM OLD
      USE OP2_FORTRAN_DECLARATIONS
      USE OP2_FORTRAN_REFERENCE
      USE CHECKS
      EXTERNAL SUMSQ
      TYPE(OP_SET) :: CELLS
      TYPE(OP_DAT) :: PX
      REAL*8 X(4), TOTAL
      DATA X /1D0, 2D0, 3D0, 4D0/
      CALL OP_INIT(0)
      CALL OP_DECL_SET(4, CELLS, 'CELLS')
      CALL OP_DECL_DAT(CELLS, 1, 'REAL*8', X, PX, 'X')
      TOTAL = 0
      CALL OP_PAR_LOOP_2(SUMSQ, CELLS,
     &     OP_ARG_DAT(X, -1, OP_ID, 1, 'r8', OP_READ),
     &     OP_ARG_GBL(TOTAL, 1, 'r8', OP_INC))
      CALL CHECK(TOTAL .EQ. 30, 'THE SUM OF SQUARES')
      CALL OP_EXIT()
      END

      SUBROUTINE SUMSQ(X, TOTAL)
      REAL*8 X, TOTAL
      TOTAL = TOTAL + X**2
      END
