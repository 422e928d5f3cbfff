// The unit square in about so many triangles, as Gmsh's usual algorithm makes and numbers them.
DefineConstant[ cells = 1000 ];
size = Sqrt(4 / Sqrt(3) / cells);
Point(1) = {0, 0, 0, size};
Point(2) = {1, 0, 0, size};
Point(3) = {1, 1, 0, size};
Point(4) = {0, 1, 0, size};
For side In {1 : 4}
  Line(side) = {side, side % 4 + 1};
EndFor
Curve Loop(1) = {1 : 4};
Plane Surface(1) = {1};
Physical Curve("wall", 1) = {1 : 4};
Physical Surface("fluid", 2) = {1};
