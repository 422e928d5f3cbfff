//! `lop2 translate`.

use std::collections::HashSet;
use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};
use lop2_translator::{Options, Report, Target};

const EXAMPLE: &str = "\
Example:
  lop2 translate --target openmp -o generated -DNDEBUG airfoil.cpp
  g++ -O3 -march=native -DNDEBUG generated/airfoil.cpp $(pkg-config --cflags --libs lop2) -o airfoil";

/// Turn unmodified OP2 source into fast loops
///
/// Each FILE gives a file of the same name in the output folder. Compile that instead of FILE, with the same flags.
/// A Fortran FILE also gives NAME_loops.cpp, to compile as C++ and link with it.
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    /// All of the program's C++ source files, or all of its Fortran ones
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where the loops run
    #[arg(short, long, value_enum, default_value = "openmp")]
    target: TargetName,
    /// The output folder
    #[arg(short, long, value_name = "DIR", default_value = "generated")]
    output: PathBuf,
    /// Give each output its source's folders too, so that sources may share a name
    #[arg(long)]
    keep_folders: bool,
    /// Look for headers in DIR
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Undefine a macro, after all -D
    #[arg(short = 'U', value_name = "NAME")]
    undefine: Vec<String>,
    /// A flag that only FILE is compiled with
    #[arg(long, value_name = "FILE=FLAG")]
    file_flag: Vec<String>,
    /// Take each file's flags from compile_commands.json in DIR
    #[arg(short = 'p', long, value_name = "DIR")]
    compile_commands: Option<PathBuf>,
    /// Read a Fortran module of constants, if it is not among the files
    #[arg(long, value_name = "FILE")]
    consts_module: Option<PathBuf>,
    /// Keep every dat on the GPU as a structure of arrays
    #[arg(long = "force_soa", alias = "force-soa")]
    force_soa: bool,
    /// Say how each loop will run, and why
    #[arg(long)]
    explain: bool,
    /// Write make rules that name the headers which each output depends on
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Touch FILE at the end, and make it the one target of those rules
    #[arg(long, value_name = "FILE")]
    stamp: Option<PathBuf>,
    /// The compiler's flags; those that don't affect parsing are ignored
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    flags: Vec<String>,
    #[command(flatten)]
    _unneeded: Unneeded,
}

/// The flags of upstream's translator that ours has no need of. Makefiles pass them all the same.
#[derive(Args)]
struct Unneeded {
    #[arg(short, long, hide = true, action = ArgAction::Count)]
    verbose: u8,
    #[arg(short, long, hide = true, action = ArgAction::Count)]
    #[arg(aliases = ["multiprocess_parse", "regex-program-translator"])]
    dump: u8,
    #[arg(short, long, hide = true, aliases = ["extra-consts-list", "user-consts-module"])]
    config: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    Seq,
    Openmp,
    Cuda,
    Hip,
}

/// Upstream's translator has two long flags with one dash.
pub fn with_two_dashes(argument: OsString) -> OsString {
    match argument.to_str() {
        Some("-soa") => "--force_soa".into(),
        Some("-mp") => "--multiprocess_parse".into(),
        _ => argument,
    }
}

pub fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let prefixed = [("-I", arguments.include), ("-D", arguments.define), ("-U", arguments.undefine)];
    let flags = prefixed.into_iter().flat_map(|(flag, values)| values.into_iter().map(move |it| format!("{flag}{it}")));
    let file_flags =
        arguments.file_flag.iter().map(|it| file_and_flag(it, &arguments.files)).collect::<Result<_, _>>()?;
    let options = Options {
        files: arguments.files,
        output: arguments.output,
        keep_folders: arguments.keep_folders,
        target: match arguments.target {
            TargetName::Seq => Target::Seq,
            TargetName::Openmp => Target::OpenMp,
            TargetName::Cuda => Target::Cuda,
            TargetName::Hip => Target::Hip,
        },
        flags: flags.chain(arguments.flags).collect(),
        file_flags,
        compile_commands: arguments.compile_commands,
        consts_module: arguments.consts_module,
        force_soa: arguments.force_soa,
        force_lanes: false,
        retranslate: arguments.explain,
        depfile: arguments.depfile,
        stamp: arguments.stamp,
    };
    let reports = lop2_translator::translate(&options)?;
    if arguments.explain {
        crate::output::unless_closed(explain(&reports))?;
    } else {
        // A call may have several patterns, and a header's call is in several files.
        let mut given = HashSet::new();
        for note in reports.iter().filter_map(|report| slow_path(report, options.target)) {
            if given.insert(note.clone()) {
                eprintln!("lop2: note: {note}");
            }
        }
    }
    Ok(())
}

/// Both a file's name and a flag may have `=` in them.
fn file_and_flag(text: &str, files: &[PathBuf]) -> Result<(PathBuf, String), String> {
    let split = |file: &PathBuf| Some((file.clone(), text.strip_prefix(file.to_str()?)?.strip_prefix('=')?.to_owned()));
    files
        .iter()
        .find_map(split)
        .ok_or_else(|| format!("--file-flag {text:?} does not start with one of the files and `=`"))
}

fn slow_path(Report { call, serial_reason, host_reason, .. }: &Report, target: Target) -> Option<String> {
    match (target, serial_reason, host_reason) {
        (Target::OpenMp, Some(reason), _) => Some(format!("{call} will run on one thread: {reason}")),
        (Target::Cuda | Target::Hip, _, Some(reason)) => Some(format!("{call} will run on the host: {reason}")),
        _ => None,
    }
}

fn explain(reports: &[Report]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    if reports.is_empty() {
        writeln!(output, "no op_par_loop calls")?;
    }
    for Report { call, cpu, host_reason, usage, chain, at_run_time, .. } in reports {
        let gpu = host_reason.as_ref().map_or("on the device".into(), |reason| format!("on the host: {reason}"));
        writeln!(output, "{call}\n  CPU: {cpu}\n  GPU: {gpu}")?;
        if let Some(usage) = usage {
            writeln!(output, "  Kernel: {usage}")?;
        }
        for outcome in chain {
            writeln!(output, "  Chain: {outcome}")?;
        }
        for condition in at_run_time {
            writeln!(output, "  At run time: {condition}")?;
        }
    }
    Ok(())
}
