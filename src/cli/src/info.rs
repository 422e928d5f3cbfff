//! `lop2 info`.

use std::error::Error;
use std::fmt::Display;

use lop2::device::{CUDA, Device, Gpu, HIP, RuntimeCompiler, Vendor};
use lop2::sys::counters::{PORTABLE, Perf, Source};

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

/// The names that `LOP2_PROFILE_METRICS` can have counted here. Under them are the portable ones that it cannot, and why.
fn counter_rows(processor: &str, source: &dyn Source) -> Vec<Row> {
    let mut names = Vec::new();
    let mut lacking: Vec<(String, Vec<&str>)> = Vec::new();
    for name in PORTABLE {
        match source.find(&source.spell(name)).map_err(|error| error.to_string()) {
            Ok(_) => names.push(name.to_owned()),
            Err(why) => match lacking.iter_mut().find(|(known, _)| *known == why) {
                Some((_, alike)) => alike.push(name),
                None => lacking.push((why, vec![name])),
            },
        }
    }
    let is_new = |name: &String| !PORTABLE.contains(&name.as_str()) && source.find(name).is_ok();
    names.extend(source.own_names().into_iter().filter(is_new));
    let listed = (format!("{processor} counters"), Ok(if names.is_empty() { "none".into() } else { names.join(", ") }));
    let further = source.further_names().map(|names| format!("also {names}"));
    let lacking = lacking.iter().map(|(why, names)| format!("unavailable: {}: {why}", names.join(", ")));
    std::iter::once(listed).chain(further.into_iter().chain(lacking).map(|line| (String::new(), Ok(line)))).collect()
}

fn gpu_counter_rows() -> Vec<Row> {
    let gpu = Gpu::open(&CUDA, 0).or_else(|_| Gpu::open(&HIP, 0)).map_err(|_| lop2::base::Error::new("no GPU found"));
    match gpu.and_then(|gpu| gpu.counters()) {
        Ok(source) => counter_rows("GPU", &*source),
        Err(why) => vec![("GPU counters".into(), Err(why.to_string()))],
    }
}

/// The variants that can run here.
fn back_ends(has_mpi: bool, gpus: &[(&'static str, &[Row])]) -> String {
    let usable = gpus.iter().filter(|(_, rows)| rows.iter().all(|(_, found)| found.is_ok())).map(|&(name, _)| name);
    let names: Vec<&str> = ["seq", "openmp"].into_iter().chain(usable).collect();
    names.join(", ") + if has_mpi { ", each also with MPI" } else { "" }
}

fn rows() -> Vec<Row> {
    let mpi = mpi();
    let cuda = gpu_rows(&CUDA);
    let hip = gpu_rows(&HIP);
    let mut rows = vec![
        ("back ends".into(), Ok(back_ends(mpi.is_ok(), &[("cuda", &cuda), ("hip", &hip)]))),
        row("translator", lop2_translator::parser_version()),
        row("MPI", mpi),
        row("HDF5", lop2::io::hdf5::version().ok_or(NO_HDF5)),
        ("partitioners".into(), Ok("built in, INERTIAL, EXTERNAL, RANDOM".into())),
    ];
    rows.extend(lop2::partition::libraries().map(|(name, found)| row(name, found)));
    rows.extend(cuda.into_iter().chain(hip));
    rows.extend(counter_rows("CPU", &Perf::default()));
    rows.extend(gpu_counter_rows());
    rows
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut text = format!("lop2 {}\n", env!("CARGO_PKG_VERSION"));
    for (name, found) in rows() {
        text += &format!("{name:<15}{}\n", found.unwrap_or_else(|remedy| format!("missing: {remedy}")));
    }
    Ok(crate::output::print(text)?)
}
