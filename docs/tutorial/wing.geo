// A NACA 0012 wing section at 6 degrees, in a circle of air, meshed with quadrilaterals.
n = 60;
For i In {0 : 2 * n - 1}
  x = (1 + Cos(Pi * i / n)) / 2;
  y = 0.6 * (0.2969 * Sqrt(x) - 0.1260 * x - 0.3516 * x^2 + 0.2843 * x^3 - 0.1036 * x^4);
  Point(i + 1) = {x, i < n ? y : -y, 0};
EndFor
Rotate {{0, 0, 1}, {0.5, 0, 0}, -6 * Pi / 180} { Point{1 : 2 * n}; }
Spline(1) = {1 : n + 1};
Spline(2) = {n + 1 : 2 * n, 1};

Point(201) = {0.5, 0, 0};
Point(202) = {12.5, 0, 0};
Point(203) = {-11.5, 0, 0};
Circle(3) = {202, 201, 203};
Circle(4) = {203, 201, 202};

Curve Loop(1) = {3, 4};
Curve Loop(2) = {1, 2};
Plane Surface(1) = {1, 2};

// `lop2 mesh import` knows a wall by its name.
Physical Curve("wall", 1) = {1, 2};
Physical Curve("farfield", 2) = {3, 4};
Physical Surface("air", 3) = {1};

// Cells grow with their distance from the wing.
Field[1] = Distance;
Field[1].CurvesList = {1, 2};
Field[1].NumPointsPerCurve = 400;
Field[2] = MathEval;
Field[2].F = "0.008 + 0.06 * F1";
Background Field = 2;
Mesh.MeshSizeExtendFromBoundary = 0;

// Splitting each cell in the end leaves no triangle.
Mesh.RecombineAll = 1;
Mesh.SubdivisionAlgorithm = 1;
