// A 1 by 2 by 3 block of tetrahedra (`kinds` 1), a sheared one of hexahedra beside it (2), or both (3).
DefineConstant[ kinds = 1, size = 0.8, recombined = 1 ];
For side In {0:1}
  If (kinds == 3 || kinds == side + 1)
    p = newp; Point(p) = {2 * side, 0, 0, size};
    If (side == 0)
      edge[] = Extrude {1, 0, 0} { Point{p}; };
      floor[] = Extrude {0, 2, 0} { Curve{edge[1]}; };
      body[] = Extrude {0, 0, 3} { Surface{floor[1]}; };
    Else
      edge[] = Extrude {1, 0, 0} { Point{p}; Layers{2}; };
      If (recombined)
        floor[] = Extrude {0, -2, 0} { Curve{edge[1]}; Layers{3}; Recombine; };
      Else
        floor[] = Extrude {0, -2, 0} { Curve{edge[1]}; Layers{3}; };
      EndIf
      body[] = Extrude {1, 0, 3} { Surface{floor[1]}; Layers{2}; Recombine; };
    EndIf
    Physical Volume(10 + side) = {body[1]};
    Physical Surface(20 + side) = {floor[1]};
    Physical Curve(30 + side) = {edge[1]};
  EndIf
EndFor
