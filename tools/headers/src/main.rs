//! Writes the C headers that cbindgen makes from `src/ffi`. With `--check`, it only reports those that are out of date.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use cbindgen::{Config, DocumentationStyle, EnumConfig, ExportConfig, Language, RenameRule, Style};

/// A module of `src/ffi`, its header, and what that includes.
type Header = (&'static str, &'static str, &'static [&'static str]);

const HEADERS: &[Header] = &[
    ("core/mod.rs", "op_lib_core.h", &["lop2/prelude.h", "lop2/loop_abi.h"]),
    ("hdf5/mod.rs", "op_hdf5.h", &["op_lib_core.h"]),
    ("profile.rs", "op_profile.h", &["lop2/standard_headers.h"]),
    ("checkpoint.rs", "lop2/checkpoint_abi.h", &["../op_lib_core.h"]),
    ("device/mod.rs", "lop2/device_abi.h", &["../op_lib_core.h"]),
    ("loops/mod.rs", LOOP_ABI, &[]),
    ("mpi.rs", "lop2/mpi_abi.h", &["../op_lib_core.h"]),
    ("operators/mod.rs", "lop2/operator_abi.h", &["../op_lib_core.h"]),
    ("partition.rs", "lop2/partition_abi.h", &["../op_lib_core.h"]),
    ("plans/mod.rs", "lop2/plan_abi.h", &["../op_lib_core.h"]),
    ("support.rs", "lop2/support_abi.h", &["../op_lib_core.h"]),
    ("vtk.rs", "lop2/vtk_abi.h", &["../op_lib_core.h"]),
];

/// Types that no function of their own module mentions.
const EXTRA_TYPES: [&str; 3] = ["op_dat_entry", "lop2_fortran_site", "lop2_type_ops"];

/// The header that also has the types of the crate `lop2-loop-abi`.
const LOOP_ABI: &str = "lop2/loop_abi.h";

/// What C calls those of them that have Rust names.
const C_NAMES: [(&str, &str); 9] = [
    ("Binding", "lop2_binding"),
    ("BodyKind", "lop2_body_kind"),
    ("Change", "lop2_change"),
    ("DataAddress", "char *"),
    ("Exposure", "lop2_exposure"),
    ("Extent", "lop2_extent"),
    ("MapAddress", "const int *"),
    ("Reading", "lop2_reading"),
    ("Usage", "lop2_usage"),
];

fn generate(root: &Path, &(module, name, includes): &Header) -> Result<Vec<u8>, Box<dyn Error>> {
    let stem = name.trim_start_matches("lop2/").replace('.', "_");
    let mut config = Config {
        language: Language::C,
        style: Style::Both,
        documentation_style: DocumentationStyle::C99,
        cpp_compat: true,
        usize_is_size_t: true,
        no_includes: true,
        line_length: 120,
        header: Some(format!("// Generated from src/ffi/{module} by `cargo run -p lop2-headers`. Do not edit.")),
        include_guard: Some(format!("LOP2_{}", stem.to_uppercase())),
        sys_includes: vec!["stdbool.h".into(), "stddef.h".into()],
        includes: includes.iter().map(ToString::to_string).collect(),
        export: ExportConfig { include: EXTRA_TYPES.map(String::from).into(), ..ExportConfig::default() },
        ..Config::default()
    };
    let mut builder = cbindgen::Builder::new();
    if name == LOOP_ABI {
        config.export.rename = C_NAMES.map(|(rust, c)| (rust.into(), c.into())).into();
        config.enumeration =
            EnumConfig { rename_variants: RenameRule::QualifiedScreamingSnakeCase, ..EnumConfig::default() };
        builder = builder.with_src(root.join("src/loop-abi/src/lib.rs"));
    }
    let mut text = Vec::new();
    builder.with_config(config).with_src(root.join("src/ffi").join(module)).generate()?.write(&mut text);
    Ok(text)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let check = std::env::args().any(|argument| argument == "--check");
    let mut status = ExitCode::SUCCESS;
    for header in HEADERS {
        let path = root.join("include").join(header.1);
        let text = generate(&root, header)?;
        if std::fs::read(&path).is_ok_and(|present| present == text) {
            continue;
        }
        if check {
            eprintln!("include/{} is out of date: run `cargo run -p lop2-headers`", header.1);
            status = ExitCode::FAILURE;
        } else {
            std::fs::write(path, text)?;
        }
    }
    Ok(status)
}
