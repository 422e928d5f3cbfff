//! Gmsh's numbers for the types of element.

use lop2::base::Result;

use crate::read::Cursor;
use crate::shape::Shape;

/// Each family's types, with their counts of nodes, as far as the fifth order.
const FAMILIES: [(&str, &[(i32, usize)]); 7] = [
    ("line", &[(8, 3), (26, 4), (27, 5), (28, 6)]),
    ("triangle", &[(9, 6), (20, 9), (21, 10), (22, 12), (23, 15), (24, 15), (25, 21)]),
    ("quadrilateral", &[(10, 9), (16, 8), (36, 16), (37, 25), (38, 36), (39, 12), (40, 16), (41, 20)]),
    ("tetrahedron", &[(11, 10), (29, 20), (30, 35), (31, 56), (32, 22), (33, 28), (137, 16)]),
    ("hexahedron", &[(12, 27), (17, 20), (92, 64), (93, 125), (94, 216), (99, 32), (100, 44), (101, 56)]),
    ("prism (wedge)", &[(6, 6), (13, 18), (18, 15), (90, 40), (91, 75), (106, 126), (111, 24), (112, 33), (113, 42)]),
    ("pyramid", &[(7, 5), (14, 14), (19, 13), (118, 30), (119, 55), (120, 91), (125, 21), (126, 29), (127, 37)]),
];
const LINEAR_PRISM: i32 = 6;
const LINEAR_PYRAMID: i32 = 7;

#[derive(Clone, Copy)]
pub enum Kind {
    Ours(Shape),
    /// One that we lack, with its count of nodes.
    Lacking(usize),
}

impl Kind {
    pub fn nodes(self) -> usize {
        match self {
            Self::Ours(shape) => shape.corners(),
            Self::Lacking(nodes) => nodes,
        }
    }
}

/// The types that a section has and we lack. Reading goes on past them, since the first are only the cells' edges.
#[derive(Default)]
pub struct Lacking {
    first_offset: usize,
    types: Vec<i32>,
}

impl Lacking {
    /// Looks up a type that stands at `offset`. One whose elements we cannot even skip is an error at once.
    #[inline]
    pub fn kind(&mut self, number: i32, offset: usize, file: &Cursor<'_>) -> Result<Kind> {
        Ok(Kind::Ours(match number {
            15 => Shape::Point,
            1..=5 => Shape::ALL[number as usize],
            _ => return self.note(number, offset, file),
        }))
    }

    fn note(&mut self, number: i32, offset: usize, file: &Cursor<'_>) -> Result<Kind> {
        if self.types.is_empty() {
            self.first_offset = offset;
        }
        if !self.types.contains(&number) {
            self.types.push(number);
        }
        family_and_nodes(number).map(|(_, nodes)| Kind::Lacking(nodes)).ok_or_else(|| self.refusal(file))
    }

    pub fn check(&self, file: &Cursor<'_>) -> Result<()> {
        if self.types.is_empty() { Ok(()) } else { Err(self.refusal(file)) }
    }

    fn refusal(&self, file: &Cursor<'_>) -> lop2::base::Error {
        let name = |&number: &i32| match family_and_nodes(number) {
            Some((family, nodes)) => format!("the {nodes}-node {family} (type {number})"),
            None => format!("Gmsh's type {number}"),
        };
        let names = self.types.iter().rev().map(name).collect::<Vec<_>>().join(" or ");
        let is_curved =
            |&number: &i32| family_and_nodes(number).is_some() && ![LINEAR_PRISM, LINEAR_PYRAMID].contains(&number);
        let remedy = if self.types.iter().any(is_curved) { ": mesh with `gmsh -order 1`" } else { "" };
        let ours = "it takes first-order triangles, quadrilaterals, tetrahedra and hexahedra";
        file.moved_to(self.first_offset).error(format_args!("lop2 does not import {names}; {ours}{remedy}"))
    }
}

fn family_and_nodes(number: i32) -> Option<(&'static str, usize)> {
    FAMILIES.iter().find_map(|&(family, types)| types.iter().find(|it| it.0 == number).map(|it| (family, it.1)))
}
