//! Iteration order follows storage, and the layout module alone decides both. This fails if any other code of the
//! library, its headers or the translator's output multiplies by a dim or a stride, pads rows, or deals rows to threads.

use std::fs;
use std::path::{Path, PathBuf};

/// The module, and its sides for host and device kernels.
const DECIDERS: [&str; 3] = ["src/mesh/layout.rs", "src/mesh/layout.cuh", "include/lop2/layout.h"];

/// Products that count values, and never become an address.
const COUNTS: [&str; 3] = ["dim * stored / taken", "self.dim * self.per_value", ".total()) * map.dim as u128"];

/// Whether a name stands for the length of a row, or the distance between rows or components.
fn is_a_stride(name: &str) -> bool {
    let name = name.to_lowercase();
    ["dim", "width", "row_bytes"].contains(&name.as_str()) || name.ends_with("_dim") || name.contains("stride")
}

/// The names in the operand that `text` starts with, such as `arg`, `map` and `dim` in `arg.map->dim + 1`.
fn names_in_operand(text: impl Iterator<Item = char>) -> Vec<String> {
    let operand: String = text.take_while(|&c| c.is_alphanumeric() || "_.->(){}".contains(c)).collect();
    operand.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect()
}

fn decides_layout(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    if COUNTS.iter().any(|count| code.contains(count)) {
        return false;
    }
    let multiplies = code.match_indices(" * ").chain(code.match_indices(" *= ")).any(|(at, operator)| {
        let before = names_in_operand(code[..at].chars().rev()).into_iter().map(|name| name.chars().rev().collect());
        before.chain(names_in_operand(code[at + operator.len()..].chars())).any(|name: String| is_a_stride(&name))
    });
    multiplies || ["next_multiple_of(32)", "+ 31)", "blockIdx.x * blockDim.x"].iter().any(|sign| code.contains(sign))
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_source =
        |path: &Path| path.extension().is_some_and(|kind| ["rs", "h", "cuh", "c"].iter().any(|known| kind == *known));
    let is_test = |path: &Path| path.file_stem().is_some_and(|stem| stem == "tests");
    let expand =
        |path: PathBuf| if path.is_dir() { sources(&path) } else { Vec::from_iter(is_source(&path).then_some(path)) };
    entries.filter(|path| !is_test(path)).flat_map(expand).collect()
}

#[test]
fn only_the_layout_module_computes_strides() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [sources(&root.join("src")), sources(&root.join("include"))].concat();
    assert!(DECIDERS.iter().all(|decider| files.contains(&root.join(decider))));
    let mut offences = Vec::new();
    for file in files.iter().filter(|file| !DECIDERS.iter().any(|decider| file.ends_with(decider))) {
        let text = fs::read_to_string(file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().zip(1..);
        offences.extend(
            lines
                .filter(|(line, _)| decides_layout(line))
                .map(|(line, at)| format!("{}:{at}: {}", file.display(), line.trim())),
        );
    }
    assert!(offences.is_empty(), "these belong in the layout module:\n{}", offences.join("\n"));
}

#[test]
fn the_guard_knows_a_stride_when_it_sees_one() {
    for line in [
        "&data[row * dat.dim..]",
        "arg.data + arg.map->dim * n",
        "d * soa_stride + e",
        "rows.next_multiple_of(32)",
        "\"p + n * {dim}\"",
    ] {
        assert!(decides_layout(line), "{line}");
    }
    for line in ["let area = 2 * side;", "const int *dim = 0;", "x += 1; // row * dim"] {
        assert!(!decides_layout(line), "{line}");
    }
}
