//! ParMETIS 4, with integers and reals of either size.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::loader::{Loaded, Wanted};
use super::{GraphLibrary, MpiHandle, Numbers, SpreadGraph, Width};
use crate::base::{Rank, Result, ensure};

const WANTED: Wanted = Wanted {
    prefix_variable: "PARMETIS_INSTALL_PATH",
    files: &["libparmetis.so", "libparmetis.so.4.0", "libparmetis.so.4", "libparmetis.so.0"],
    companions: &["libGKlib.so", "libmetis.so"],
    symbols: &[
        c"ParMETIS_V3_PartGeom",
        c"ParMETIS_V3_PartGeomKway",
        c"ParMETIS_V3_PartKway",
        c"METIS_PartGraphRecursive",
        c"METIS_SetDefaultOptions",
    ],
    advice: "install ParMETIS (conda-forge: parmetis)",
};

const METIS_OK: c_int = 1;
const METIS_OPTIONS: usize = 40;
/// How far above its share a part may grow.
const TOLERANCE: f64 = 1.03;

/// Every parameter is a pointer.
type P = *mut u8;
type PartGeom = unsafe extern "C" fn(P, P, P, P, P) -> c_int;
type PartRecursive = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P, P, P) -> c_int;
type PartKway = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P) -> c_int;
type PartGeomKway = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P) -> c_int;

pub struct Parmetis {
    library: Loaded,
    integer: Width,
    real: Width,
}

impl Parmetis {
    pub fn load() -> Result<Self> {
        let library = WANTED.load()?;
        let integer = integer_width(&library);
        Ok(Self { real: real_width(&library, integer), integer, library })
    }

    /// Splits points along a space-filling curve, into equal parts. `blocks` is as in [`SpreadGraph`].
    pub fn split_points(
        &self,
        mut comm: MpiHandle,
        mut blocks: Numbers,
        points: &[[f64; 3]],
        dim: usize,
    ) -> Result<Vec<Rank>> {
        assert_eq!(blocks.width(), self.integer);
        let [mut dims, mut xyz] = self.coordinates(points, dim);
        let mut parts = self.integer.zeros(points.len());
        let [blocks_at, dims, xyz, parts_at] = [&mut blocks, &mut dims, &mut xyz, &mut parts].map(Numbers::as_mut_ptr);
        // SAFETY: that is the function's type, and each array has the size and the numbers that it takes.
        let status = unsafe {
            let split: PartGeom = self.library.function(c"ParMETIS_V3_PartGeom");
            split(blocks_at, dims, xyz, parts_at, (&raw mut comm).cast())
        };
        answer(status, parts, blocks.len() - 1)
    }

    /// Splits a graph, starting from its vertices' coordinates if those are given, with their dim.
    pub fn split_graph(
        &self,
        mut comm: MpiHandle,
        mut graph: SpreadGraph,
        points: Option<(&[[f64; 3]], usize)>,
        shares: &[f64],
    ) -> Result<Vec<Rank>> {
        assert_eq!(graph.starts.width(), self.integer);
        let total: f64 = shares.iter().sum();
        let mut reals = [self.real.reals(shares.iter().map(|share| share / total)), self.real.reals([TOLERANCE])];
        let mut scalars = [0, 1, shares.len() as u64, 0].map(|value| self.integer.integers([value]));
        let mut options = self.integer.zeros(METIS_OPTIONS);
        let mut parts = self.integer.zeros(graph.vertices());
        let mut coordinates = points.map(|(points, dim)| self.coordinates(points, dim));

        let [fractions, tolerance] = reals.each_mut().map(Numbers::as_mut_ptr);
        let [zero, one, count, cut] = scalars.each_mut().map(Numbers::as_mut_ptr);
        let [blocks, starts, neighbours, options, out] =
            [&mut graph.blocks, &mut graph.starts, &mut graph.neighbours, &mut options, &mut parts]
                .map(Numbers::as_mut_ptr);
        let none = null_mut();
        let comm = (&raw mut comm).cast();
        // SAFETY: those are the functions' types, and each array has the size and the numbers that they take.
        let status = unsafe {
            match coordinates.as_mut().map(|arrays| arrays.each_mut().map(Numbers::as_mut_ptr)) {
                None => self.library.function::<PartKway>(c"ParMETIS_V3_PartKway")(
                    blocks, starts, neighbours, none, none, zero, zero, one, count, fractions, tolerance, options, cut,
                    out, comm,
                ),
                Some([dims, xyz]) => self.library.function::<PartGeomKway>(c"ParMETIS_V3_PartGeomKway")(
                    blocks, starts, neighbours, none, none, zero, zero, dims, xyz, one, count, fractions, tolerance,
                    options, cut, out, comm,
                ),
            }
        };
        answer(status, parts, shares.len())
    }

    fn coordinates(&self, points: &[[f64; 3]], dim: usize) -> [Numbers; 2] {
        [self.integer.integers([dim as u64]), self.real.reals(points.iter().flat_map(|point| &point[..dim]).copied())]
    }
}

impl GraphLibrary for Parmetis {
    fn path(&self) -> String {
        self.library.path()
    }

    fn width(&self) -> Width {
        self.integer
    }

    fn partition(&self, comm: MpiHandle, graph: SpreadGraph, shares: &[f64]) -> Result<Vec<Rank>> {
        self.split_graph(comm, graph, None, shares)
    }
}

fn answer(status: c_int, parts: Numbers, ranks: usize) -> Result<Vec<Rank>> {
    ensure!(status == METIS_OK, "it failed with status {status}");
    parts.into_parts(ranks)
}

/// METIS's default options are all -1, so they show how wide its integers are.
fn integer_width(library: &Loaded) -> Width {
    let mut options = [0i64; METIS_OPTIONS];
    // SAFETY: that is the function's type, and the array is long enough for options of either size.
    unsafe {
        library.function::<unsafe extern "C" fn(*mut i64) -> c_int>(c"METIS_SetDefaultOptions")(options.as_mut_ptr())
    };
    if options[METIS_OPTIONS - 1] == 0 { Width::Narrow } else { Width::Wide }
}

/// Has METIS split a ring by weights that read as two halves in floats, and as almost nothing and the rest in doubles.
fn real_width(library: &Loaded, integer: Width) -> Width {
    const RING: u64 = 32;
    let halves: f64 = bytemuck::cast([0.5f32; 2]);
    let mut weights = [halves, 1.0 - halves];
    let mut starts = integer.integers((0..=2 * RING).step_by(2));
    let mut neighbours = integer.integers((0..RING).flat_map(|at| [(at + 1) % RING, (at + RING - 1) % RING]));
    let mut scalars = [RING, 1, 2, 0].map(|value| integer.integers([value]));
    let mut parts = integer.zeros(RING as usize);
    let [vertices, one, two, cut] = scalars.each_mut().map(Numbers::as_mut_ptr);
    let [starts, neighbours, out] = [&mut starts, &mut neighbours, &mut parts].map(Numbers::as_mut_ptr);
    let none = null_mut();
    let weights = weights.as_mut_ptr().cast();
    // SAFETY: that is the function's type, and each array has the size and the numbers that it takes.
    unsafe {
        library.function::<PartRecursive>(c"METIS_PartGraphRecursive")(
            vertices, one, starts, neighbours, none, none, none, two, weights, none, none, cut, out,
        )
    };
    let in_first = parts.into_parts(2).unwrap_or_default().iter().filter(|&&part| part == Rank(0)).count() as u64;
    if in_first.abs_diff(RING / 2) < RING / 4 { Width::Narrow } else { Width::Wide }
}
