// A 4 by 3 plate with a 1 by 1 hole, in two halves. The right one runs clockwise.
// `quads` is the number of halves that are recombined. `groups`: 0 for none, 1 for plain ones, 2 for overlapping ones too.
DefineConstant[ quads = 0, groups = 1, size = 0.5 ];
Point(1) = {0, 0, 0, size}; Point(2) = {3, 0, 0, size}; Point(3) = {3, 3, 0, size}; Point(4) = {0, 3, 0, size};
Point(5) = {1, 1, 0, size}; Point(6) = {2, 1, 0, size}; Point(7) = {2, 2, 0, size}; Point(8) = {1, 2, 0, size};
Point(9) = {4, 0, 0, size}; Point(10) = {4, 3, 0, size};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 4}; Line(4) = {4, 1};
Line(5) = {5, 6}; Line(6) = {6, 7}; Line(7) = {7, 8}; Line(8) = {8, 5};
Line(9) = {3, 10}; Line(10) = {10, 9}; Line(11) = {9, 2};
Curve Loop(1) = {1:4}; Curve Loop(2) = {5:8}; Curve Loop(3) = {2, 9:11};
Plane Surface(1) = {1, 2}; Plane Surface(2) = {3};
If (quads > 0) Recombine Surface{1:quads}; EndIf
If (quads > 1) Mesh.SubdivisionAlgorithm = 1; EndIf
If (groups > 0)
  Physical Curve("far field", 1) = {1, 3, 4, 9:11};
  Physical Curve("block", 7) = {5:8};
  Physical Curve("seam", 8) = {-2};
  Physical Surface("left/main", 20) = {1};
  Physical Surface(21) = {2};
  Physical Point("corner", 30) = {1};
EndIf
If (groups > 1)
  Physical Curve("all edges", 2) = {1:11};
  Physical Surface("all", 3) = {1, 2};
EndIf
