//! What airfoil reads beside a mesh, and its text format.

use std::borrow::Cow;
use std::io::{self, Write};

use lop2::base::{Result, bail};

use crate::mesh::Map;
use crate::shape::Shape;
use crate::{Mesh, Progress};

/// The values of `p_bound`.
pub const WALL: i32 = 1;
pub const FAR_FIELD: i32 = 2;

// The benchmark's check values come from single-precision numbers.
const GAMMA: f64 = 1.4f32 as f64;
const MACH: f64 = 0.4f32 as f64;

pub fn can_run_on(mesh: &Mesh) -> bool {
    mesh.widest_shape() == Some(Shape::Quadrilateral) && mesh.dat("p_x").is_some_and(|x| x.dim == 2)
}

/// Density, momentum and energy, where density and pressure are 1.
fn free_stream() -> Vec<f64> {
    let speed = MACH * GAMMA.sqrt();
    vec![1.0, speed, 0.0, 1.0 / (GAMMA - 1.0) + 0.5 * speed * speed]
}

/// The dats on the cells, each with the row that all cells start with.
pub fn initial_flow() -> [(&'static str, Vec<f64>); 4] {
    [("p_q", free_stream()), ("p_qold", vec![0.0; 4]), ("p_adt", vec![0.0]), ("p_res", vec![0.0; 4])]
}

pub fn constants() -> Vec<(&'static str, Vec<f64>)> {
    let scalars = [
        ("gam", GAMMA),
        ("gm1", GAMMA - 1.0),
        ("cfl", 0.9f32.into()),
        ("eps", 0.05f32.into()),
        ("mach", MACH),
        ("alpha", 0.0),
    ];
    scalars.into_iter().map(|(name, value)| (name, vec![value])).chain([("qinf", free_stream())]).collect()
}

/// The tables of a text file.
pub struct Text<'a> {
    x: Cow<'a, [f64]>,
    bound: Cow<'a, [i32]>,
    cells: &'a Map,
    maps: Vec<&'a [u32]>,
}

impl<'a> Text<'a> {
    pub fn of(mesh: &'a Mesh) -> Result<Self> {
        let map = |(name, dim)| Some(&mesh.map(name).filter(|map| map.dim == dim)?.entries[..]);
        let maps = [("pedge", 2), ("pecell", 2), ("pbedge", 2), ("pbecell", 1)].into_iter().map(map).collect();
        let cells = mesh.map("pcell").filter(|map| matches!(map.dim, 3 | 4));
        let x = mesh.dat("p_x").filter(|x| x.dim == 2);
        let (Some(cells), Some(maps), Some(x), Some(bound)) = (cells, maps, x, mesh.dat("p_bound")) else {
            bail!(
                "the airfoil text format holds only a plane mesh of quadrilaterals and triangles, with its edges; \
                 write a .h5 file"
            );
        };
        Ok(Self { x: x.reals()?, bound: bound.integers()?, cells, maps })
    }

    pub fn write(&self, out: &mut impl Write, progress: &Progress) -> io::Result<()> {
        let x = self.x.as_chunks::<2>().0;
        let mut cells =
            self.cells.entries.chunks(self.cells.dim).map(|row| [row[0], row[1], row[2], row[row.len() - 1]]);
        let [ends, sides, boundary_ends] = [0, 1, 2].map(|map| self.maps[map].as_chunks::<2>().0);
        writeln!(out, "{} {} {} {}", x.len(), cells.len(), ends.len(), boundary_ends.len())?;
        progress.begin("writing", x.len() + cells.len() + ends.len());
        let mut lines = 0usize;
        let mut line = |text: std::fmt::Arguments<'_>| {
            lines += 1;
            if lines.is_multiple_of(1 << 14) {
                progress.reach(lines);
            }
            writeln!(out, "{text}")
        };
        x.iter().try_for_each(|&[x, y]| line(format_args!("{} {}", exact(x), exact(y))))?;
        cells.try_for_each(|[a, b, c, d]| line(format_args!("{a} {b} {c} {d}")))?;
        ends.iter().zip(sides).try_for_each(|([a, b], [c, d])| line(format_args!("{a} {b} {c} {d}")))?;
        // Airfoil's reader takes no other kinds.
        let kinds = self.bound.iter().map(|&kind| if kind == WALL { WALL } else { FAR_FIELD });
        let mut boundary = boundary_ends.iter().zip(self.maps[3]).zip(kinds);
        boundary.try_for_each(|(([a, b], cell), kind)| line(format_args!("{a} {b} {cell} {kind}")))
    }
}

/// The benchmark's six decimals, unless they would change the value.
fn exact(value: f64) -> String {
    Some(format!("{value:.6}")).filter(|text| text.parse() == Ok(value)).unwrap_or_else(|| format!("{value:?}"))
}
