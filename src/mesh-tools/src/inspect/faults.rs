//! What is wrong with a mesh.

use lop2::base::Result;

use super::Geometry;
use crate::mesh::Map;
use crate::shape::has_repeat;
use crate::{Mesh, Progress};

/// A line for each kind of fault that the mesh has, with their count and the first.
pub fn faults(mesh: &Mesh, progress: &Progress) -> Result<Vec<String>> {
    progress.begin("checking", 4);
    let broken = mesh.maps.iter().filter_map(|map| mesh.check_entries(map).err());
    let mut faults = Faults(broken.map(|error| error.to_string()).collect());
    let Some(geometry) = Geometry::of(mesh)?.filter(|_| faults.0.is_empty()) else { return Ok(faults.0) };
    progress.advance(1);
    let mut is_unused = vec![true; geometry.points().count()];
    for &node in &geometry.cells.entries {
        is_unused[node as usize] = false;
    }
    let is_not_finite = |point: &[f64]| !point.iter().all(|value| value.is_finite());
    faults.note("nodes whose coordinates are not finite", geometry.points().iter().map(is_not_finite));
    faults.note("nodes that are in no cell", is_unused);

    let measures: Vec<f64> = geometry.measures().collect();
    let is_collapsed = |row: &[u32]| has_repeat(&row[..geometry.widest.in_row(row).corners()]);
    faults.note("cells that have a node twice", geometry.cells.rows().iter().map(is_collapsed));
    faults.note(&format!("cells that have no {}", geometry.measure_name()), measures.iter().map(|&it| it == 0.0));
    faults.note("cells that are inverted (clockwise or inside out)", measures.iter().map(|&it| it < 0.0));
    progress.advance(1);

    let faces = [("pedge", "pecell"), ("pbedge", "pbecell")].map(|(nodes, cells)| {
        let nodes = mesh.map(nodes)?;
        let cells = mesh.map(cells)?;
        let fits = nodes.dim == geometry.widest.side_corners() && cells.dim <= 2 && nodes.from == cells.from;
        (fits && cells.to == geometry.cells.from).then_some((nodes, cells))
    });
    let mut sides = vec![0usize; measures.len()];
    for (nodes, cells) in faces.into_iter().flatten() {
        faults.check_faces(mesh.name(nodes.from), [nodes, cells], &geometry, &measures);
        for &cell in &cells.entries {
            sides[cell as usize] += 1;
        }
        progress.advance(1);
    }
    if faces.iter().all(Option::is_some) {
        let is_open = |(row, sides): (&[u32], usize)| sides != geometry.widest.in_row(row).sides().len();
        faults.note("cells with too few or too many faces", geometry.cells.rows().iter().zip(sides).map(is_open));
    }
    Ok(faults.0)
}

struct Faults(Vec<String>);

impl Faults {
    fn note(&mut self, fault: &str, rows: impl IntoIterator<Item = bool>) {
        let mut faulty = rows.into_iter().enumerate().filter(|&(_, is_faulty)| is_faulty);
        if let Some((first, _)) = faulty.next() {
            self.0.push(format!("{fault}: {}, of which the first is row {first}", 1 + faulty.count()));
        }
    }

    /// Along a wake or a periodic seam, a face has the nodes of only one of its cells.
    fn check_faces(&mut self, set: &str, [nodes, cells]: [&Map; 2], geometry: &Geometry<'_>, measures: &[f64]) {
        let is_misdirected = |(face, cells): (&[u32], &[u32])| {
            let verdict = |(&cell, is_second): (&u32, bool)| {
                let row = geometry.cells.rows().row(cell as usize);
                let agrees = geometry.widest.in_row(row).agrees_with(row, face)?;
                Some((agrees ^ (measures[cell as usize] < 0.0)) == is_second)
            };
            cells.iter().zip([false, true]).filter_map(verdict).reduce(|first, second| first | second)
        };
        let verdicts: Vec<Option<bool>> = nodes.rows().iter().zip(cells.rows().iter()).map(is_misdirected).collect();
        self.note(&format!("{set} that are no side of their cells"), verdicts.iter().map(Option::is_none));
        self.note(&format!("{set} that point the wrong way"), verdicts.iter().map(|&it| it == Some(true)));
    }
}
