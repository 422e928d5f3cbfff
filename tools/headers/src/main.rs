//! Writes the C headers that cbindgen makes from `src/ffi`. With `--check`, it only reports those that are out of date.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use cbindgen::{Config, DocumentationStyle, Language, Style};

struct Header {
    /// Under `include/`.
    name: &'static str,
    /// Under `src/ffi/`.
    module: &'static str,
    /// What it needs before its own declarations.
    includes: &'static [&'static str],
    /// Types that no function of the module mentions.
    extra_types: &'static [&'static str],
}

const HEADERS: &[Header] = &[
    Header {
        name: "op_lib_core.h",
        module: "core/mod.rs",
        includes: &["lop2/prelude.h", "lop2/loop_abi.h"],
        extra_types: &["op_dat_entry"],
    },
    Header { name: "op_profile.h", module: "profile.rs", includes: &[], extra_types: &[] },
    Header {
        name: "lop2/loop_abi.h",
        module: "loops/mod.rs",
        includes: &[],
        extra_types: &["lop2_call", "lop2_type_ops"],
    },
    Header { name: "lop2/mpi_abi.h", module: "mpi.rs", includes: &["../op_lib_core.h"], extra_types: &[] },
];

fn generate(root: &Path, header: &Header) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut config = Config::default();
    config.language = Language::C;
    config.style = Style::Both;
    config.documentation_style = DocumentationStyle::C99;
    config.cpp_compat = true;
    config.usize_is_size_t = true;
    config.no_includes = true;
    config.line_length = 120;
    config.header =
        Some(format!("// Generated from src/ffi/{} by `cargo run -p lop2-headers`. Do not edit.", header.module));
    let stem = header.name.trim_start_matches("lop2/").replace(['.', '/'], "_");
    config.include_guard = Some(format!("LOP2_{}", stem.to_uppercase()));
    config.sys_includes = vec!["stdbool.h".into(), "stddef.h".into()];
    config.includes = header.includes.iter().map(ToString::to_string).collect();
    config.export.include = header.extra_types.iter().map(ToString::to_string).collect();
    let mut text = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/ffi").join(header.module))
        .generate()?
        .write(&mut text);
    Ok(text)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let check = std::env::args().any(|argument| argument == "--check");
    let mut status = ExitCode::SUCCESS;
    for header in HEADERS {
        let (path, text) = (root.join("include").join(header.name), generate(&root, header)?);
        if std::fs::read(&path).is_ok_and(|present| present == text) {
            continue;
        }
        if check {
            eprintln!("include/{} is out of date: run `cargo run -p lop2-headers`", header.name);
            status = ExitCode::FAILURE;
        } else {
            std::fs::write(path, text)?;
        }
    }
    Ok(status)
}
