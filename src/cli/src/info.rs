//! `lop2 info`.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};

use lop2::device::{CUDA, Gpu, HIP, RuntimeCompiler, Vendor};

const NO_HDF5: &str = "install libhdf5-dev, or libhdf5-openmpi-dev for parallel I/O, and run make again";

/// A part's name, and what was found or else what to do.
type Row = (String, Result<String, String>);

fn row(name: impl Into<String>, found: Result<impl Into<String>, impl Display>) -> Row {
    (name.into(), found.map(Into::into).map_err(|problem| problem.to_string()))
}

#[cfg(feature = "mpi")]
fn mpi() -> Result<String, &'static str> {
    Ok(lop2::comm::mpi::library_version())
}

#[cfg(not(feature = "mpi"))]
fn mpi() -> Result<String, &'static str> {
    Err("not in this build; install libopenmpi-dev or libmpich-dev, and run make again")
}

fn gpu_rows(vendor: &'static Vendor) -> [Row; 2] {
    let devices = Gpu::list(vendor).map(|names| names.join(", "));
    [
        row(format!("{} devices", vendor.name), devices),
        row(format!("{} compiler", vendor.name), RuntimeCompiler::version(vendor)),
    ]
}

/// The variants that can run here.
fn back_ends(has_mpi: bool, gpus: &[(&'static str, &[Row])]) -> String {
    let usable = gpus.iter().filter(|(_, rows)| rows.iter().all(|(_, found)| found.is_ok())).map(|&(name, _)| name);
    let names: Vec<&str> = ["seq", "openmp"].into_iter().chain(usable).collect();
    names.join(", ") + if has_mpi { ", each also with MPI" } else { "" }
}

fn rows() -> Vec<Row> {
    let (mpi, cuda, hip) = (mpi(), gpu_rows(&CUDA), gpu_rows(&HIP));
    let mut rows = vec![
        ("back ends".into(), Ok(back_ends(mpi.is_ok(), &[("cuda", &cuda), ("hip", &hip)]))),
        row("translator", lop2_translator::parser_version()),
        row("MPI", mpi),
        row("HDF5", lop2::io::hdf5_version().ok_or(NO_HDF5)),
        ("partitioners".into(), Ok("built in, INERTIAL, EXTERNAL, RANDOM".into())),
    ];
    rows.extend(lop2::partition::libraries().into_iter().map(|library| row(library.name, library.found)));
    rows.extend(cuda.into_iter().chain(hip));
    rows
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut text = format!("lop2 {}\n", env!("CARGO_PKG_VERSION"));
    for (name, found) in rows() {
        text += &format!("{name:<15}{}\n", found.unwrap_or_else(|remedy| format!("missing: {remedy}")));
    }
    match io::stdout().write_all(text.as_bytes()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}
