//! Refuses a loop that the code from upstream's translators is known to get wrong. `docs/porting.md` lists the faults.
//!
//! The calls that start a loop tell which template it is from: its target in `op_profile_enter_kernel`, if it calls that,
//! whether it has a row in `OP_kernels`, and whether it asks for a plan.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use crate::abi::array;
use crate::abi::types::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_INFO, OP_INC, OP_MAX, OP_MIN, OP_RW, OP_WORK, op_arg};
use crate::base::{Access, DatId, Local, Result, limits, sorted_distinct};
use crate::mesh::{Mesh, layout};
use crate::pattern::Section;
use crate::store::{Place, Store};
use crate::sys::affinity;
use crate::task::{DatArg, Loop};

/// The values that C++ OpenMP code keeps for each thread's reduction.
const VALUES_OF_A_THREAD: c_int = 64;
/// OpenMP code runs a longer block in SIMD lanes, on copies of its rows, where one update of a row overwrites another.
const LONGEST_SCALAR_BLOCK: c_int = 8;

const ADVICE: &str = "translate the program with `lop2 translate`";

/// Whether the program declares constants with their names. The legacy translator's code did so up to v1.1.0, and has
/// had a function for each constant since.
static NAMES_CONSTANTS: AtomicBool = AtomicBool::new(false);

/// Notes a constant that has come with its name.
pub fn note_named_constant() {
    NAMES_CONSTANTS.store(true, Relaxed);
}

/// The template that a loop is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Template {
    /// One with no known fault, or none: the program's own code.
    #[default]
    Sound,
    /// C++ `openmp`.
    OpenMp,
    /// Fortran `openmp`.
    FortranOpenMp,
    /// C++ `cuda` or `hip`.
    Cuda,
    /// `c_cuda` or `c_hip`.
    JitCuda,
    /// The legacy translator's, for a CPU. Only its OpenMP code asks for plans.
    Legacy,
    /// OP2 v1.1.0's, for a GPU.
    OldCuda,
}

/// The target that a loop has given to the profiler.
#[derive(Clone, Copy)]
enum Announced {
    /// The C++ templates for `openmp`, `cuda` and `hip` leave it empty.
    Empty,
    OpenMp,
    JitCuda,
    Other,
}

/// What is wrong unless the rest of the loop clears it. Programs declare `OP_RW` what they only read.
enum Suspicion {
    /// Without a plan, the sum at this position counts the exec halo.
    HaloInSum(usize),
    /// Threads share the global at this position, which must keep these bytes.
    SharedGlobal(usize, Vec<u8>),
    /// Without a plan, elements share these rows of a dat, which must keep these bytes.
    SharedRows(DatId, Vec<Local>, Vec<u8>),
}

#[derive(Default)]
struct RunningLoop {
    announced: Option<Announced>,
    template: Template,
    has_plan: bool,
    suspicions: Vec<Suspicion>,
}

#[derive(Default)]
pub struct KnownFaults {
    running: RunningLoop,
    /// Whether any of the legacy translator's loops has asked for a plan. Its direct loops do not show their target.
    legacy_is_openmp: bool,
    /// The calls so far of GPU loops with an indirect `OP_RW` argument, by name.
    updating_calls: FxHashMap<String, u64>,
}

impl KnownFaults {
    pub fn announce(&mut self, target: &str) {
        let announced = match target {
            "" => Announced::Empty,
            "openmp" => Announced::OpenMp,
            "c_CUDA" => Announced::JitCuda,
            _ => Announced::Other,
        };
        self.running = RunningLoop { announced: Some(announced), ..RunningLoop::default() };
    }

    /// Checks a loop before its elements run. It `is_timed` if it has a row in `OP_kernels`.
    ///
    /// # Safety
    /// The globals among `args` are alive.
    pub unsafe fn begin(
        &mut self,
        store: &mut Store,
        call: &Loop<'_>,
        args: &[op_arg],
        place: Place,
        is_timed: bool,
    ) -> Result<()> {
        let template = match (self.running.announced, place, is_timed) {
            (Some(Announced::Empty | Announced::OpenMp), Place::Host, true) => Template::OpenMp,
            (Some(Announced::OpenMp), Place::Host, false) => Template::FortranOpenMp,
            (Some(Announced::Empty), Place::Device, true) => Template::Cuda,
            (Some(Announced::JitCuda), Place::Device, _) => Template::JitCuda,
            (None, Place::Host, true) => Template::Legacy,
            (None, Place::Device, true) if NAMES_CONSTANTS.load(Relaxed) => Template::OldCuda,
            _ => Template::Sound,
        };
        self.running.template = template;
        self.running.suspicions.clear();
        match template {
            Template::Sound => Ok(()),
            Template::OpenMp | Template::FortranOpenMp => {
                if template == Template::OpenMp {
                    check_lengths(store, args)?;
                }
                check_infos(store, args)?;
                // SAFETY: the caller vouches for the globals.
                unsafe { self.watch_shared_globals(store, args) }
            }
            Template::Cuda | Template::JitCuda => {
                if let Some((position, _)) = infos(args).next().filter(|_| template == Template::Cuda) {
                    let fault = "upstream's cuda and hip targets discard op_arg_info; use c_cuda or c_hip, or";
                    store.context.notices.tolerate(format!("argument {position}: {fault} {ADVICE}"))?;
                }
                self.watch_shared_rows(store, call)
            }
            Template::OldCuda => check_padding(store, call),
            Template::Legacy if self.legacy_is_openmp => check_lengths(store, args),
            Template::Legacy => {
                let sum = globals(args).find(|(_, arg)| arg.acc == OP_INC);
                let runs_halo = || !Section::Exec.elements(store.mesh[call.set].sizes, call.reach()).is_empty();
                if let Some((position, _)) = sum.filter(|_| runs_halo()) {
                    self.running.suspicions.push(Suspicion::HaloInSum(position));
                }
                Ok(())
            }
        }
    }

    /// Notes that the running loop asks for a plan, and returns the `part_size` with which its code is right.
    pub fn plan(&mut self, store: &Store, args: &[op_arg], part_size: c_int) -> Result<c_int> {
        self.running.has_plan = true;
        let updates = |arg: &op_arg| arg.is_active(OP_ARG_DAT) && arg.idx != -1 && arg.acc == OP_RW;
        match self.running.template {
            Template::Legacy if !self.legacy_is_openmp => {
                self.legacy_is_openmp = true;
                check_lengths(store, args).map(|()| part_size)
            }
            Template::OpenMp | Template::FortranOpenMp
                if (part_size == 0 || part_size > LONGEST_SCALAR_BLOCK) && args.iter().any(updates) =>
            {
                Ok(LONGEST_SCALAR_BLOCK)
            }
            _ => Ok(part_size),
        }
    }

    /// Checks a loop that has run, and whose dats have been marked as written.
    ///
    /// # Safety
    /// The globals among `args` are alive.
    pub unsafe fn end(&mut self, store: &mut Store, args: &[op_arg]) -> Result<()> {
        let RunningLoop { has_plan, suspicions, .. } = std::mem::take(&mut self.running);
        for suspicion in suspicions {
            let fault = match suspicion {
                Suspicion::HaloInSum(position) if !has_plan => format!(
                    "argument {position}: the legacy translator's sequential code adds the exec halo's terms to this sum; \
                     {ADVICE}"
                ),
                Suspicion::SharedGlobal(position, before) => match globals(args).find(|&(at, _)| at == position) {
                    // SAFETY: the caller vouches for the global.
                    Some((_, arg)) if unsafe { bytes_of(arg) }? != before => format!(
                        "argument {position}: the kernel changes this global, which all threads of upstream's openmp \
                         target share; set OMP_NUM_THREADS=1, or {ADVICE}"
                    ),
                    _ => continue,
                },
                Suspicion::SharedRows(dat, rows, before) if !has_plan && fetch(store, dat, &rows)? != before => {
                    format!(
                        "several elements update one row of dat {:?} through a map, which upstream's GPU targets run at \
                         once; configure the loop with color2 and without atomics, or {ADVICE}",
                        store.mesh[dat].name
                    )
                }
                _ => continue,
            };
            store.context.notices.tolerate(fault)?;
        }
        Ok(())
    }

    /// # Safety
    /// The globals among `args` are alive.
    unsafe fn watch_shared_globals(&mut self, store: &Store, args: &[op_arg]) -> Result<()> {
        for (position, arg) in globals(args).filter(|(_, arg)| [OP_RW, OP_WORK].contains(&arg.acc)) {
            if affinity::openmp_max_threads().or(store.context.options.threads) > Some(1) {
                // SAFETY: the caller vouches for the global.
                let before = unsafe { bytes_of(arg) }?.to_vec();
                self.running.suspicions.push(Suspicion::SharedGlobal(position, before));
            }
        }
        Ok(())
    }

    /// It takes copies from the GPU, so it looks only at a loop's calls 1, 2, 4, 8 and so on.
    fn watch_shared_rows(&mut self, store: &mut Store, call: &Loop<'_>) -> Result<()> {
        let updates = || call.dats().filter(|arg| arg.via.is_some() && arg.access == Access::ReadWrite);
        if self.running.has_plan || updates().next().is_none() {
            return Ok(());
        }
        if self.updating_calls.len() == limits::TIMED_NAMES {
            self.updating_calls.clear();
        }
        let calls = self.updating_calls.entry(call.name.to_owned()).or_default();
        *calls += 1;
        if !calls.is_power_of_two() {
            return Ok(());
        }
        for dat in sorted_distinct(updates().map(|arg| arg.dat)) {
            let rows = shared_rows(&store.mesh, call, dat, updates().filter(|arg| arg.dat == dat));
            if !rows.is_empty() {
                let before = fetch(store, dat, &rows)?;
                self.running.suspicions.push(Suspicion::SharedRows(dat, rows, before));
            }
        }
        Ok(())
    }
}

fn globals(args: &[op_arg]) -> impl Iterator<Item = (usize, &op_arg)> {
    args.iter().enumerate().filter(|(_, arg)| arg.is_active(OP_ARG_GBL))
}

fn infos(args: &[op_arg]) -> impl Iterator<Item = (usize, &op_arg)> {
    args.iter().enumerate().filter(|(_, arg)| arg.is_active(OP_ARG_INFO))
}

/// # Safety
/// The global is alive.
unsafe fn bytes_of(global: &op_arg) -> Result<&[u8]> {
    // SAFETY: the caller vouches for the global.
    unsafe { array(global.data.cast::<u8>(), global.size.max(0) as usize, 1, "a global") }
}

fn check_lengths(store: &Store, args: &[op_arg]) -> Result<()> {
    let reductions = globals(args).filter(|(_, arg)| [OP_INC, OP_MIN, OP_MAX].contains(&arg.acc));
    match reductions.chain(infos(args)).find(|(_, arg)| arg.dim > VALUES_OF_A_THREAD) {
        Some((position, arg)) => store.context.notices.tolerate(format!(
            "argument {position}: it has dim {}, but upstream's OpenMP code has space for {VALUES_OF_A_THREAD} values of a \
             reduction; {ADVICE}",
            arg.dim
        )),
        None => Ok(()),
    }
}

fn check_padding(store: &Store, call: &Loop<'_>) -> Result<()> {
    let rows = store.mesh[call.set].sizes.runnable();
    let strided = call.args.iter().position(|arg| arg.via().is_some_and(|via| via.slots().end > 1));
    if let Some(position) = strided.filter(|_| layout::padded(rows) != rows) {
        let fault = "GPU code from OP2 v1.1.0 reads this map without its padding";
        store.context.notices.tolerate(format!("argument {position}: {fault}; generate it again, or {ADVICE}"))?;
    }
    Ok(())
}

/// OpenMP code takes the first info to follow every minimum and maximum, and drops any other.
fn check_infos(store: &Store, args: &[op_arg]) -> Result<()> {
    let Some((position, _)) = infos(args).last() else { return Ok(()) };
    let extremes = globals(args).filter(|(_, arg)| [OP_MIN, OP_MAX].contains(&arg.acc));
    if extremes.count() > 1 || infos(args).count() > 1 {
        let fault =
            "upstream's openmp target gets op_arg_info right only in a loop with one, and one minimum or maximum";
        store.context.notices.tolerate(format!("argument {position}: {fault}; {ADVICE}"))?;
    }
    Ok(())
}

/// The owned rows of `dat` that more than one element reaches through `args`.
fn shared_rows(mesh: &Mesh, call: &Loop<'_>, dat: DatId, args: impl Iterator<Item = DatArg>) -> Vec<Local> {
    let mut first_element = vec![None; mesh.owned_rows(dat).count()];
    let mut shared = Vec::new();
    for via in args.filter_map(|arg| arg.via) {
        for (element, entries) in mesh[via.map].local().iter().take(mesh[call.set].sizes.runnable()).enumerate() {
            for &row in &entries[via.slots()] {
                if first_element.get_mut(row.index()).is_some_and(|first| *first.get_or_insert(element) != element) {
                    shared.push(row);
                }
            }
        }
    }
    sorted_distinct(shared)
}

/// The present contents of some rows.
fn fetch(store: &mut Store, dat: DatId, rows: &[Local]) -> Result<Vec<u8>> {
    store.make_current(dat, Place::Host)?;
    let all = store.mesh.rows(dat);
    Ok(rows.iter().flat_map(|row| all.row(row.index())).copied().collect())
}
