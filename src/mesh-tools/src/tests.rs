//! The readers, on Gmsh's own files and on small ones that are written here.

use lop2::base::Result;

use super::*;

const PLATE_2: &str = include_str!("../../../tests/formats/gmsh/plate-2.2.msh");
const PLATE_4: &str = include_str!("../../../tests/formats/gmsh/plate-4.1.msh");
const BLOCK_2: &[u8] = include_bytes!("../../../tests/formats/gmsh/block-2.2-binary.msh");
const BLOCK_4: &[u8] = include_bytes!("../../../tests/formats/gmsh/block-4.1-binary.msh");
const AIRFOIL: &str = "6 2 1 2\n0 0\n1 0\n2 0\n0 1\n1 1\n2 1\n0 1 4 3\n1 2 5 4\n4 1 0 1\n1 0 0 1\n2 1 1 2\n";
const SQUARE: [&str; 4] = ["1 0 0 0", "2 1 0 0", "3 1 1 0", "4 0 1 0"];

fn read(file: impl AsRef<[u8]>) -> Result<Mesh> {
    parse(file.as_ref(), &[], &Progress::default())
}

fn error(file: impl AsRef<[u8]>) -> String {
    read(file).err().expect("the file is refused").to_string()
}

fn tables(mesh: &Mesh) -> (Vec<Vec<u32>>, Vec<Vec<u8>>) {
    let maps = mesh.maps.iter().map(|map| map.entries.clone()).collect();
    (maps, mesh.dats.iter().map(|dat| dat.bytes().unwrap().into_owned()).collect())
}

fn faults_of(mesh: &Mesh) -> Vec<String> {
    faults(mesh, &Progress::default()).unwrap()
}

/// A file of version 2.2, whose first node is on line 6.
fn listing(nodes: &[&str], elements: &[&str]) -> String {
    let section = |name, lines: &[&str]| format!("${name}\n{}\n{}\n$End{name}\n", lines.len(), lines.join("\n"));
    format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n{}{}", section("Nodes", nodes), section("Elements", elements))
}

#[test]
fn both_versions_give_one_mesh_without_faults() {
    for files in [[PLATE_2.as_bytes(), PLATE_4.as_bytes()], [BLOCK_2, BLOCK_4]] {
        let [old, new] = files.map(|file| read(file).unwrap());
        assert_eq!(tables(&old), tables(&new));
        assert_eq!(faults_of(&new), [""; 0]);
    }
    let expected = "17 nodes, 14 cells (8 triangles, 6 quadrilaterals), 17 edges, 14 bedges";
    assert_eq!(summary(&read(PLATE_4).unwrap()), expected);
}

#[test]
fn line_ends_spaces_and_unknown_sections_change_nothing() {
    for file in [PLATE_2, PLATE_4, AIRFOIL] {
        let extra = "$Notes\n$Nodes\n$EndNotes2\n$EndNotes\nloose text\n$Elements";
        for variant in [
            file.replace('\n', "\r\n"),
            file.replace('\n', "\r"),
            file.replace('\n', " \t\n\n  "),
            format!("\u{feff}{}", file.trim_end()),
            file.replacen("$Elements", extra, 1),
        ] {
            assert_eq!(tables(&read(variant).unwrap()), tables(&read(file).unwrap()));
        }
    }
}

#[test]
fn nodes_may_have_any_numbers() {
    let expected = tables(&read(listing(&SQUARE, &["1 3 0 1 2 3 4"])).unwrap());
    for [a, b, c, d] in [[0, 1, 2, 3], [9, 3, 4, 1], [5, 6, 1 << 40, u64::MAX], [u64::MAX, 0, 1000, 7]] {
        let nodes = [format!("{a} 0 0 0"), format!("{b} 1 0 0"), format!("{c} 1 1 0"), format!("{d} 0 1 0")];
        let file = listing(&nodes.each_ref().map(String::as_str), &[&format!("8 3 0 {a} {b} {c} {d}")]);
        assert_eq!(tables(&read(file).unwrap()), expected);
    }
}

#[test]
fn either_byte_order_and_either_size_is_read() {
    let expected = tables(&read(listing(&SQUARE[..3], &["1 2 0 1 2 3"])).unwrap());
    for (is_big_endian, size) in [(true, 8), (true, 4), (false, 4), (false, 8)] {
        let words = |len: usize, values: &[u64]| -> Vec<u8> {
            let word = |value: &u64| {
                if is_big_endian {
                    value.to_be_bytes()[8 - len..].to_vec()
                } else {
                    value.to_le_bytes()[..len].to_vec()
                }
            };
            values.iter().flat_map(word).collect()
        };
        let x = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0].map(f64::to_bits);
        let nodes = [words(size, &[1, 3, 1, 3]), words(4, &[2, 1, 0]), words(size, &[3, 1, 2, 3]), words(8, &x)];
        let elements = [words(size, &[1, 1, 1, 1]), words(4, &[2, 1, 2]), words(size, &[1, 1, 1, 2, 3])];
        let parts: [&[u8]; 7] = [
            &format!("$MeshFormat\r\n4.1 1 {size}\r\n").into_bytes(),
            &words(4, &[1]),
            b"\n$EndMeshFormat\n$Nodes\n",
            &nodes.concat(),
            b"\n$EndNodes\n$Elements\n",
            &elements.concat(),
            b"$EndElements",
        ];
        assert_eq!(tables(&read(parts.concat()).unwrap()), expected);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_with_a_place() {
    for file in [PLATE_2.as_bytes(), PLATE_4.as_bytes(), AIRFOIL.as_bytes(), BLOCK_2, BLOCK_4] {
        for len in (0..file.len() - 1).rev().step_by(file.len() / 500 + 1) {
            let error = error(&file[..len]);
            assert!(error.starts_with("line ") || error.starts_with("offset "), "{error}");
        }
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let fan = ["1 2 0 1 2 3", "2 1 0 1 2", "3 2 0 1 3 4", "", "4 2 0 3 1 2"];
    for (file, expected) in [
        (listing(&SQUARE, &["1 3 0 1 2 3 5"]), "line 13: an element has node 5, which"),
        (listing(&SQUARE, &["1 3 0 1 2 3", "2 1 0 1 2"]), "line 13: expected a node of an element, but the line ends"),
        (listing(&SQUARE, &["1 2 0 1 2 3 4"]), "line 13: expected the line to end after an element's nodes"),
        (listing(&SQUARE, &["1 3 0 1 2 3 4", "2 3 0 1 2 3 3"]), "line 14: this cell has the same node twice"),
        (
            listing(&SQUARE, &fan).replace("\n5\n", "\n4\n"),
            "line 17: this cell has a face that those at line 13 and line 15",
        ),
        (listing(&SQUARE, &["1 1 0 1 2"]), "line 14: the file has only points and lines"),
        (listing(&SQUARE, &["1 7 0 1 2 3 4 1"]), "line 13: lop2 does not import the 5-node pyramid"),
        (listing(&SQUARE, &["1 999 0 1"]), "line 13: lop2 does not import Gmsh's type 999"),
        (listing(&["1 0 0 0", "3 0 0 0", "3 0 0 0"], &[]), "line 8: node 3 is listed twice"),
        (listing(&["1 0 nan 0"], &[]), "line 6: a coordinate is NaN"),
        (listing(&["1 0 0,5 0"], &[]).replace('\n', "\r\n"), "line 6: expected a node's y, but found \"0,5\""),
        (PLATE_2.replace("$Nodes\n17", "$Nodes\n16"), "line 32: expected $EndNodes"),
        (PLATE_2.replace("$Nodes\n17", "$Nodes\n2000000000"), "line 15: the file is cut short, or this count is wrong"),
        (PLATE_4.replace("23 17 1 17", "23 18 1 17"), "line 39: the section promises 18 nodes, but has 17"),
        (PLATE_4.replace("14 31 1 31", "14 30 1 31"), "this block has 8 elements, but only 7 of the section's 30"),
        (PLATE_4.replace("14 31 1 31", "14 18446744073709551615 1 31"), "elements cannot fit"),
        (AIRFOIL.replace("6 2 1 2", "6 2000000000 1 2"), "line 1: the file is cut short, or this count is wrong"),
        (AIRFOIL.replace("1 2 5 4", "1 2 6 4"), "line 9: a node is 6, but the mesh has 6"),
        (AIRFOIL.replace("2 1 1 2", "2 1 0 2"), "line 12: the edge from node 2 to node 1 is no side of cell 0"),
        (format!("{AIRFOIL}0 3 0 2\n"), "line 13: the file has more rows"),
    ] {
        assert!(error(&file).contains(expected), "{} is not {expected}", error(&file));
    }
}

#[test]
fn a_mistake_in_a_binary_file_is_named_with_its_offset() {
    // Each file ends in a hexahedron's nodes, which its number comes before.
    for (file, word, record) in [(BLOCK_2, 4, 4 * 11), (BLOCK_4, 8, 8 * 9)] {
        let end = file.len() - "\n$EndElements\n".len();
        let mut unknown = file.to_vec();
        unknown[end - word..][..2].copy_from_slice(&9999u16.to_le_bytes());
        assert!(error(&unknown).starts_with(&format!("offset {}: an element has node 9999", end - word)));
        let mut collapsed = file.to_vec();
        collapsed.copy_within(end - word..end, end - 2 * word);
        assert_eq!(error(collapsed), format!("offset {}: this cell has the same node twice", end - record));
    }
}

#[test]
fn a_surface_in_space_follows_its_first_cell() {
    let corners = ["1 0 0 0", "2 1 0 0", "3 0 1 0", "4 0 0 1"];
    let mesh = read(listing(&corners, &["1 2 0 1 3 2", "2 2 0 1 4 2", "3 2 0 1 4 3", "4 2 0 2 4 3"])).unwrap();
    assert_eq!(mesh.map("pcell").unwrap().entries, [0, 2, 1, 3, 0, 1, 0, 3, 2, 3, 1, 2]);
    assert_eq!((mesh.dat("p_x").unwrap().dim, faults_of(&mesh), mesh.notices), (3, vec![], vec![]));
}

#[test]
fn what_is_doubtful_gets_a_notice() {
    let notices = |elements: &[&str]| read(listing(&SQUARE, elements)).unwrap().notices.join("\n");
    assert!(
        notices(&["1 2 0 1 2 3", "2 2 0 1 2 4"]).starts_with("line 14: faces whose two cells are on the same side")
    );
    assert!(notices(&["1 2 0 1 2 3", "2 1 1 5 1 4"]).starts_with("line 14: elements of a group that are no face"));
}

#[test]
fn walls_are_told_by_name_then_by_number_then_by_holes() {
    let walls = |edits: &[(&str, &str)]| {
        let file = edits.iter().fold(PLATE_4.to_owned(), |file, (old, new)| file.replace(old, new));
        let mesh = read(file).unwrap();
        let [kinds, tags] = ["p_bound", "p_bedge_tag"].map(|name| mesh.dat(name).unwrap().integers().unwrap());
        let walls = kinds.iter().zip(tags.iter()).filter(|&(&kind, _)| kind == 1).map(|(_, &tag)| tag);
        Vec::from_iter(std::collections::BTreeSet::from_iter(walls))
    };
    assert_eq!(walls(&[]), [7]);
    assert_eq!(walls(&[("far field", "Side Walls")]), [1, 7]);
    assert_eq!(walls(&[("far field", "wall"), ("block", "inlet")]), [1]);
    assert_eq!(walls(&[("block", "outlet")]), [0; 0]);
    assert_eq!(walls(&[("PhysicalNames", "Unknown")]), [1]);
}

#[test]
fn a_grid_in_any_order_has_all_its_faces() {
    const SIDE: u64 = 30;
    const NODES: u64 = (SIDE + 1) * (SIDE + 1);
    // These multipliers are prime to the counts, so they scatter the nodes and the cells.
    for (node_stride, cell_stride) in [(1, 1), (1, 347), (412, 1), (412, 347)] {
        let node = |at: u64| at * node_stride % NODES;
        let nodes =
            Vec::from_iter((0..NODES).map(node).map(|n| format!("{n} {} {} 0", n % (SIDE + 1), n / (SIDE + 1))));
        let cell = |at: u64| {
            let first = at * cell_stride % (SIDE * SIDE);
            let [a, b, c, d] = [0, 1, SIDE + 2, SIDE + 1].map(|step| first + first / SIDE + step);
            if at.is_multiple_of(3) {
                vec![format!("1 2 0 {a} {b} {c}"), format!("1 2 0 {a} {d} {c}")]
            } else {
                vec![format!("1 3 0 {d} {c} {b} {a}")]
            }
        };
        let cells = Vec::from_iter((0..SIDE * SIDE).flat_map(cell));
        let [nodes, cells] = [&nodes, &cells].map(|lines| Vec::from_iter(lines.iter().map(String::as_str)));
        let mesh = read(listing(&nodes, &cells)).unwrap();
        assert!(summary(&mesh).ends_with("(600 triangles, 600 quadrilaterals), 2040 edges, 120 bedges"));
        assert_eq!(faults_of(&mesh), [""; 0]);
    }
}

#[test]
fn renumbering_keeps_a_mixed_mesh_sound() {
    let mut mesh = read(BLOCK_4).unwrap();
    let progress = Progress::default();
    let geometry = |mesh: &Mesh| describe(mesh, &progress).unwrap().split_once("tags ").unwrap().1.to_owned();
    let before = geometry(&mesh);
    let cells = mesh.map("pcell").unwrap().entries.clone();
    shuffle(&mut mesh, &progress).and_then(|()| renumber(&mut mesh, &progress)).unwrap();
    assert_ne!(mesh.map("pcell").unwrap().entries, cells);
    assert_eq!((geometry(&mesh), faults_of(&mesh)), (before, vec![]));
}
