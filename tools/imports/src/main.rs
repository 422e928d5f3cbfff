//! Fails if the members of any folder import each other in a cycle, or if the library imports against its layers.
//!
//! A folder's members are its files and subfolders, and its own `mod.rs`. Tests may import anything.

mod modules;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use modules::{Crate, Dependency};

const LIBRARY: &str = "src/lib.rs";
const OTHER_CRATES: [&str; 4] =
    ["src/cli/src/main.rs", "src/loop-abi/src/lib.rs", "src/mesh-tools/src/lib.rs", "src/translator/src/lib.rs"];

/// The library's folders. Each may import only those before it.
const LAYERS: [&str; 24] = [
    "base",
    "sys",
    "comm",
    "mesh",
    "forest",
    "pattern",
    "events",
    "partition",
    "halo",
    "renumber",
    "grid",
    "operator",
    "device",
    "context",
    "store",
    "io",
    "task",
    "schedule",
    "exec",
    "profile",
    "runtime",
    "abi",
    "upstream",
    "ffi",
];

/// For each pair of a folder's members, the names that the first imports from the second.
type Imports<'a> = BTreeMap<(&'a str, &'a str), BTreeSet<&'a str>>;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let repository = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let library = Crate::read(&repository.join(LIBRARY))?.dependencies();
    let mut faults = against_layers(&library, &LAYERS);
    faults.extend(cycles(LIBRARY, &library));
    for root in OTHER_CRATES {
        faults.extend(cycles(root, &Crate::read(&repository.join(root))?.dependencies()));
    }
    for fault in &faults {
        eprintln!("{fault}");
    }
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn against_layers(dependencies: &[Dependency], layers: &[&str]) -> BTreeSet<String> {
    let layer = |module: &[String]| layers.iter().position(|layer| module.first().is_some_and(|top| top == layer));
    let is_allowed = |import: &Dependency| layer(&import.to).is_some() && layer(&import.to) <= layer(&import.from);
    let describe = |Dependency { from, to, name }: &Dependency| {
        format!("src/{} imports {}::{name}, which is not in a layer below it", from.join("/"), to.join("::"))
    };
    let crosses_folders = |import: &&Dependency| import.from.first() != import.to.first();
    dependencies.iter().filter(crosses_folders).filter(|import| !is_allowed(import)).map(describe).collect()
}

fn cycles(root: &str, dependencies: &[Dependency]) -> Vec<String> {
    let mut folders: BTreeMap<&[String], Imports> = BTreeMap::new();
    for Dependency { from, to, name } in dependencies.iter().filter(|import| import.from != import.to) {
        let depth = from.iter().zip(to).take_while(|(ours, theirs)| ours == theirs).count();
        let [importer, source] = [from, to].map(|module| module.get(depth).map_or("mod.rs", String::as_str));
        folders.entry(&from[..depth]).or_default().entry((importer, source)).or_default().insert(name);
    }
    let mut faults = Vec::new();
    for (folder, imports) in &folders {
        let graph: DiGraphMap<&str, ()> = imports.keys().copied().collect();
        for cycle in tarjan_scc(&graph).into_iter().filter(|members| members.len() > 1) {
            let mut fault = format!("{} has a cycle:", Path::new(root).with_file_name(folder.join("/")).display());
            for ((from, to), names) in
                imports.iter().filter(|((from, to), _)| cycle.contains(from) && cycle.contains(to))
            {
                fault += &format!("\n  {from} -> {to}: {}", Vec::from_iter(names.iter().copied()).join(", "));
            }
            faults.push(fault);
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dependencies(files: &[(&str, &str)]) -> Vec<Dependency> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Crate::read(&folder.path().join("lib.rs")).unwrap().dependencies()
    }

    #[test]
    fn a_cycle_is_found_through_a_re_export_and_a_macro() {
        let found = dependencies(&[
            ("lib.rs", "mod top;"),
            ("top/mod.rs", "mod a; mod b; pub use a::A; pub use b::*;"),
            ("top/a.rs", "use super::B; pub struct A;"),
            ("top/b.rs", "pub struct B; fn f() { dbg!(crate::top::A); }"),
        ]);
        assert_eq!(cycles("src/lib.rs", &found), ["src/top has a cycle:\n  a -> b: B\n  b -> a: A"]);
    }

    #[test]
    fn a_folders_own_file_is_a_member_but_its_re_exports_and_tests_do_not_count() {
        let with_parent = |parent| dependencies(&[("lib.rs", parent), ("a.rs", "use crate::P; pub fn f() {}")]);
        assert_eq!(cycles("lib.rs", &with_parent("mod a; struct P; fn g() { a::f() }")).len(), 1);
        assert!(
            cycles("lib.rs", &with_parent("mod a; struct P; pub use a::f; #[cfg(test)] fn g() { a::f() }")).is_empty()
        );
    }

    #[test]
    fn a_layer_imports_only_from_below() {
        let found =
            dependencies(&[("lib.rs", "mod a; mod b;"), ("a.rs", "pub struct A;"), ("b.rs", "use crate::a::A;")]);
        assert!(against_layers(&found, &["a", "b"]).is_empty());
        assert_eq!(against_layers(&found, &["b", "a"]).len(), 1);
        assert_eq!(against_layers(&found, &["b"]).len(), 1);
    }
}
