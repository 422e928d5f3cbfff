// The unit square in n by n quadrilaterals, or the unit cube in 6 n^3 tetrahedra. It saves itself in each format.
DefineConstant[ n = 10, dimension = 2, folder = "." ];
Point(1) = {0, 0, 0};
edge[] = Extrude {1, 0, 0} { Point{1}; };
floor[] = Extrude {0, 1, 0} { Curve{edge[1]}; };
If (dimension == 3)
  body[] = Extrude {0, 0, 1} { Surface{floor[1]}; };
  Transfinite Volume{:};
  Physical Volume("fluid", 10) = {body[1]};
  Physical Surface("wall", 1) = Surface{:};
Else
  Recombine Surface{:};
  Physical Surface("fluid", 10) = {floor[1]};
  Physical Curve("wall", 1) = Curve{:};
EndIf
Transfinite Curve{:} = n + 1;
Transfinite Surface{:};
Mesh.Smoothing = 0;
Mesh.Optimize = 0;
Mesh dimension;
For binary In {0:1}
  For version In {2.2:4.2:1.9}
    Mesh.Binary = binary;
    Mesh.MshFileVersion = Round(10 * version) / 10;
    Save StrCat(folder, Sprintf("/%.1f-", version), StrChoice(binary, "binary", "text"), ".msh");
  EndFor
EndFor
