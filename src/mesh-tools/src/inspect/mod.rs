//! What `lop2 mesh info` says of a mesh.

mod faults;
mod locality;
mod table;

use std::borrow::Cow;
use std::collections::BTreeMap;

use lop2::base::Result;
use lop2::mesh::layout::Rows;

use crate::mesh::Map;
use crate::shape::Shape;
use crate::{Mesh, Progress, airfoil, threads};
pub use faults::faults;
pub use locality::Locality;
use table::Table;

/// The dats of tags, each with what its groups are groups of.
const TAGS: [(&str, &str); 6] = [
    ("p_cell_tag", "cells"),
    ("p_edge_tag", "faces"),
    ("p_bedge_tag", "faces"),
    ("p_line_tag", "lines"),
    ("p_node_tag", "nodes"),
    ("p_bound", ""),
];

/// The cells and their nodes' coordinates.
struct Geometry<'a> {
    cells: &'a Map,
    widest: Shape,
    x: Cow<'a, [f64]>,
    space: usize,
}

impl<'a> Geometry<'a> {
    /// `None` unless the mesh has them under the usual names, and they can be measured.
    fn of(mesh: &'a Mesh) -> Result<Option<Self>> {
        let (Some(cells), Some(widest), Some(x)) = (mesh.map("pcell"), mesh.widest_shape(), mesh.dat("p_x")) else {
            return Ok(None);
        };
        let is_sound =
            x.set == cells.to && (widest.dimension()..=3).contains(&x.dim) && mesh.check_entries(cells).is_ok();
        is_sound.then(|| Ok(Self { cells, widest, x: x.reals()?, space: x.dim })).transpose()
    }

    fn points(&self) -> Rows<'_, f64> {
        Rows::new(&self.x, self.space)
    }

    fn measures(&self) -> impl Iterator<Item = f64> {
        self.cells.rows().iter().map(|row| self.widest.in_row(row).measure(row, self.points()))
    }

    fn measure_name(&self) -> &'static str {
        if self.widest.dimension() == 2 { "area" } else { "volume" }
    }
}

/// The sizes of the main sets, in a line.
pub fn summary(mesh: &Mesh) -> String {
    let kinds: Vec<&str> =
        Shape::ALL[2..].iter().map(|shape| shape.plural()).filter(|&set| mesh.set(set).is_some()).collect();
    let count = |set: &str, noun: &str| mesh.set(set).map(|set| format!("{} {noun}", mesh.size(set)));
    let kinds = match mesh.widest_shape() {
        Some(shape) if kinds.is_empty() => format!("cells ({})", shape.plural()),
        Some(_) => format!("cells ({})", Vec::from_iter(kinds.iter().filter_map(|set| count(set, set))).join(", ")),
        None => "cells".to_owned(),
    };
    let counts = [("nodes", "nodes"), ("cells", &kinds), ("edges", "edges"), ("bedges", "bedges")];
    let counts: Vec<String> = counts.into_iter().filter_map(|(set, noun)| count(set, noun)).collect();
    if counts.is_empty() { format!("{} sets, {} maps", mesh.sets.len(), mesh.maps.len()) } else { counts.join(", ") }
}

/// Tables of the sets, the maps and their locality, the dats, the groups and the geometry.
pub fn describe(mesh: &Mesh, progress: &Progress) -> Result<String> {
    progress.begin("measuring", mesh.maps.len());
    let mut sets = Table::new(&["set", "size"], 1);
    for set in &mesh.sets {
        sets.row(&[&set.name, &set.size]);
    }
    let mut maps = Table::new(&["map", "from", "to", "dim", "step", "near"], 3);
    let localities = threads::map(&mesh.maps, |map| {
        progress.advance(1);
        Locality::of(mesh, map)
    });
    for (map, locality) in mesh.maps.iter().zip(&localities) {
        maps.row(&[&map.name, &mesh.name(map.from), &mesh.name(map.to), &map.dim, &locality.step(), &locality.near()]);
    }
    let mut dats = Table::new(&["dat", "set", "values", "dim"], 3);
    for dat in &mesh.dats {
        dats.row(&[&dat.name, &mesh.name(dat.set), &dat.kind(), &dat.dim]);
    }
    let maps = format!("{maps}{}", Locality::verdict(mesh));
    let others = [dats, groups(mesh)?].into_iter().filter(|table| !table.is_empty()).map(|table| table.to_string());
    let parts = [sets.to_string(), maps].into_iter().chain(others);
    Ok(parts.chain(Geometry::of(mesh)?.map(|geometry| extent(&geometry))).collect::<Vec<_>>().join("\n"))
}

fn groups(mesh: &Mesh) -> Result<Table> {
    let mut table = Table::new(&["tags", "group", "tag", "elements"], 2);
    for (dat, members) in TAGS.into_iter().filter_map(|(dat, members)| Some((mesh.dat(dat)?, members))) {
        let mut counts = BTreeMap::<i32, usize>::new();
        for run in dat.integers()?.chunk_by(|a, b| a == b) {
            *counts.entry(run[0]).or_default() += run.len();
        }
        let is_airfoils = members.is_empty() && airfoil::can_run_on(mesh);
        for (tag, count) in counts {
            let group = mesh.groups.iter().find(|group| group.members == members && group.tag == tag);
            let meaning = match tag {
                0 if !is_airfoils => "(none)",
                _ if !is_airfoils => "",
                airfoil::WALL => "(wall)",
                _ => "(far field)",
            };
            table.row(&[&dat.name, &group.map_or(meaning, |group| &group.name), &tag, &count]);
        }
    }
    Ok(table)
}

fn extent(geometry: &Geometry<'_>) -> String {
    let bounds = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let empty = (f64::INFINITY, f64::NEG_INFINITY);
    let axes = ["x", "y", "z"].into_iter().zip(0..geometry.space).map(|(axis, at)| {
        let (low, high) = geometry.points().iter().map(|point| point[at]).fold(empty, bounds);
        format!("{axis} from {} to {}\n", rounded(low, 7), rounded(high, 7))
    });
    let add = |(total, range), measure| (total + measure, bounds(range, measure));
    let (total, (least, most)) = geometry.measures().map(f64::abs).fold((0.0, empty), add);
    let name = geometry.measure_name();
    let total = rounded(total, 12);
    let least = rounded(least, 4);
    let most = rounded(most, 4);
    axes.chain([format!("{name} {total}, in cells from {least} to {most}\n")]).collect()
}

/// At most so many significant digits, with an exponent only where that is shorter.
fn rounded(value: f64, digits: usize) -> String {
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    format!("{value:?}").trim_end_matches(".0").to_owned()
}
