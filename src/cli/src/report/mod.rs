//! `lop2 report`. `read` loads a profile, `run` and `compare` work out its figures, `advice` draws conclusions, and
//! each of the other modules writes one format.

mod advice;
mod compare;
mod csv;
mod figure;
mod page;
mod read;
mod run;
#[cfg(test)]
mod samples;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod trace;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use lop2::sys::files::{cannot_write, lead_to_one_file, replace_with};

use crate::output;
use read::STANDARD;
use run::Run;

const EXAMPLE: &str = "\
Example:
  LOP2_PROFILE=gpu.json ./solver
  LOP2_PROFILE=cpu.json LOP2_TARGET=cpu ./solver
  lop2 report gpu.json                           # a table, and advice
  lop2 report cpu.json gpu.json -o both.html     # one page that compares them
  lop2 report gpu.json -o loops.csv -o trace.json";

/// Show where a profiled program's time went, and what to try next
///
/// Any program writes a profile if LOP2_PROFILE names a file. Several profiles are compared with the first.
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    /// Profiles, or a program's output that holds one; - is standard input
    #[arg(value_name = "PROFILE", required = true)]
    profiles: Vec<PathBuf>,
    /// Write FILE instead of printing: .html, .csv, .json (a trace) or .txt. It may be given several times
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// What to write, whatever the file's name
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// Keep the tables to the N slowest loops
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Text for a terminal
    Table,
    /// One page that needs no network
    Html,
    /// A row for each loop and rank
    Csv,
    /// Every launch, for Perfetto
    #[value(alias = "perfetto")]
    Trace,
}

impl Format {
    fn of(path: &Path) -> Result<Self, String> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if path == Path::new(STANDARD) => Ok(Self::Table),
            Some("txt") => Ok(Self::Table),
            Some("html" | "htm") => Ok(Self::Html),
            Some("csv") => Ok(Self::Csv),
            Some("json" | "trace") => Ok(Self::Trace),
            _ => Err(format!(
                "cannot tell what to write in {path:?}: end its name in .html, .csv, .json or .txt, or give --format"
            )),
        }
    }

    fn write(self, runs: &[Run], top: usize, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Table => terminal::write(runs, top, out),
            Self::Html => out.write_all(page::page(runs, top).as_bytes()),
            Self::Csv => csv::write(runs, out),
            Self::Trace => trace::write(runs, out),
        }
    }
}

pub fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let paths = if arguments.output.is_empty() { vec![STANDARD.into()] } else { arguments.output };
    let mut outputs = Vec::new();
    for path in &paths {
        spare_profiles(path, &arguments.profiles)?;
        outputs.push((path, arguments.format.map_or_else(|| Format::of(path), Ok)?));
    }
    let profiles = arguments.profiles.iter().map(|path| read::read(path)).collect::<Result<Vec<_>, _>>()?;
    let runs: Vec<Run> = labels(&arguments.profiles).into_iter().zip(&profiles).map(Run::new).collect();
    for (path, format) in outputs {
        let write = |out: &mut dyn Write| format.write(&runs, arguments.top.unwrap_or(usize::MAX), out);
        if path == Path::new(STANDARD) {
            let mut out = BufWriter::new(io::stdout().lock());
            let printed = write(&mut out).and_then(|()| out.flush());
            output::unless_closed(printed).map_err(|cause| cannot_write(path, &cause))?;
        } else {
            replace_with(path, |file| write(file))?;
        }
    }
    Ok(())
}

/// A trace and a profile both end in .json, and a profile may have cost hours.
fn spare_profiles(output: &Path, inputs: &[PathBuf]) -> Result<(), String> {
    let is_file = output != Path::new(STANDARD) && output.is_file();
    if is_file && (inputs.iter().any(|input| lead_to_one_file(input, output)) || read::is_profile(output)) {
        return Err(format!("-o {output:?} would overwrite a profile"));
    }
    Ok(())
}

/// The files' names, or their paths if names do not tell them apart.
fn labels(paths: &[PathBuf]) -> Vec<String> {
    let label = |path: &PathBuf| match path.file_name() {
        _ if path == Path::new(STANDARD) => "standard input".into(),
        Some(name) if paths.iter().all(|other| other == path || other.file_name() != Some(name)) => {
            read::visible(&name.to_string_lossy())
        }
        _ => read::visible(&path.to_string_lossy()),
    };
    paths.iter().map(label).collect()
}
