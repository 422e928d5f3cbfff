//! Which sets a table joins. The format leaves that to the program that reads it, so names and sizes have to tell.

use lop2::base::SetId;
use lop2::io::hdf5::{Contents, Kind};
use lop2::mesh::layout;

use crate::Mesh;
use crate::renumber::ORIGINAL;
use crate::shape::Shape;

/// The sets of a table.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The dataset's name.
    pub name: String,
    /// The set that it has a row for.
    pub set: String,
    /// The set that its entries are in, if it is a map.
    pub target: Option<String>,
}

impl Placement {
    /// That of a table which we or airfoil write.
    pub(super) fn usual(name: &str) -> Option<Self> {
        let of_a_kind = |name: &str| Shape::ALL.into_iter().find(|shape| name.strip_prefix('p') == Some(shape.name()));
        let (set, target) = match name {
            "pcell" => ("cells", Some("nodes")),
            "pedge" => ("edges", Some("nodes")),
            "pecell" => ("edges", Some("cells")),
            "pbedge" => ("bedges", Some("nodes")),
            "pbecell" => ("bedges", Some("cells")),
            "p_x" | "p_node_tag" => ("nodes", None),
            "p_q" | "p_qold" | "p_adt" | "p_res" | "p_cell_tag" => ("cells", None),
            "p_edge_tag" => ("edges", None),
            "p_bound" | "p_bedge_tag" => ("bedges", None),
            "p_line_tag" => ("lines", None),
            _ if name.starts_with(ORIGINAL) => (&name[ORIGINAL.len()..], None),
            _ if name.ends_with("_cell") => (of_a_kind(name.strip_suffix("_cell")?)?.plural(), Some("cells")),
            _ => (of_a_kind(name)?.plural(), Some("nodes")),
        };
        Some(Self { name: name.to_owned(), set: set.to_owned(), target: target.map(str::to_owned) })
    }
}

/// Whether a table is a map; `None` if it could be either. The attribute `size` is a map's rows, or a dat's bytes in one.
pub fn is_map(table: &Contents) -> Option<bool> {
    if !matches!(table.kind, Kind::Signed(4 | 8) | Kind::Unsigned(4 | 8)) {
        return Some(false);
    }
    let row_bytes = layout::extent(table.columns as usize, table.kind.bytes()) as u64;
    let has_rows = table.size == Some(table.rows);
    let has_bytes = table.size == Some(row_bytes);
    (has_rows != has_bytes).then_some(has_rows)
}

pub fn sets_of_size(mesh: &Mesh, is_right: impl Fn(usize) -> bool) -> Vec<SetId> {
    (0..mesh.sets.len()).map(SetId).filter(|&set| is_right(mesh.size(set))).collect()
}

/// The one set that can hold a map's entries, or else the one whose last element it reaches.
pub fn target(mesh: &Mesh, entries: &[u32]) -> Option<SetId> {
    let needed = *entries.iter().max()? as usize + 1;
    let only = |sets: Vec<SetId>| (sets.len() == 1).then(|| sets[0]);
    only(sets_of_size(mesh, |size| size >= needed)).or_else(|| only(sets_of_size(mesh, |size| size == needed)))
}
