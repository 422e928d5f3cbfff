//! The analysis of the whole program, from its files' summaries alone. What it cannot see, it assumes the worst of.

mod chains;
mod pointers;
mod program;
mod state;

use std::collections::{BTreeMap, BTreeSet};

use pointers::Candidate;
use program::{Defined, Program};

use crate::call::Loop;
use crate::description::{Safety, Unit};
use crate::digest::digest;
use crate::location::Location;
use crate::summary::{Function, LoopSite, Summary};
use crate::tree::Symbol;
use crate::usage::{self, Helpers, Parameter};
use crate::waiting::Waiting;
use crate::word_list::is_listed;

/// The functions by which a program can read the floating-point flags.
const FLAG_READERS: &str = "fetestexcept fegetexceptflag fegetenv feholdexcept _mm_getcsr ia32_stmxcsr ieee_get_flag_ \
    ieee_get_status_";

/// What the translation of one file must take from the analysis.
#[derive(Debug, Default)]
pub struct Verdict {
    /// On each kernel that is translated in this file.
    pub kernels: BTreeMap<Symbol, Judgement>,
    /// Other files' loops whose kernels it defines. The library finds a loop by its kernel's address, so a loop can be
    /// translated where the kernel's text is.
    pub adopted: Vec<(Symbol, Loop)>,
    /// The kernels of its loops that other files have adopted.
    given_away: BTreeSet<Symbol>,
    /// Its calls through a pointer, for which some file has adopted a kernel.
    pub served: Vec<Location>,
    /// Its functions that loops on threads rely on. They must be compiled as they were read.
    pub guarded: BTreeSet<Symbol>,
    /// What it tells the library, so that other files' loops can check that it is the file that they rely on.
    pub digest: Option<u64>,
    /// The other files that all this rests on.
    pub consulted: BTreeSet<usize>,
    /// Whether any file reads the floating-point flags.
    pub reads_flags: bool,
    /// Which of its loops may wait.
    waiting: Waiting,
    /// Its functions whose flows that rests on, in any file. Their text must not change.
    pub traced: BTreeSet<Symbol>,
}

/// How a kernel may run.
#[derive(Debug, Hash)]
pub struct Judgement {
    safety: Safety,
    /// Why only the compiler's own code for it is right, and not a copy in lanes or on a GPU, if so.
    no_copies: Option<String>,
    /// What the functions of other files that it calls do through their parameters.
    helpers: Helpers,
}

/// One verdict for each summary.
pub fn analyse(summaries: &[&Summary]) -> Vec<Verdict> {
    let program = Program::new(summaries);
    let mut verdicts: Vec<Verdict> = summaries.iter().map(|_| Verdict::default()).collect();
    let kernels = place_loops(&program, &mut verdicts);
    note_flag_reader(summaries, &mut verdicts);
    for proof in chains::prove(&program) {
        share_out(proof, summaries, &mut verdicts);
    }

    let mut serving_others: Vec<BTreeSet<Defined>> = vec![BTreeSet::new(); summaries.len()];
    let mut judged = Vec::new();
    for ((file, symbol), name) in kernels {
        let reach = state::reach(&program, file, symbol, name);
        let no_copies = reach.serial.clone().or(reach.elsewhere);
        let safety = Safety { serial: reach.serial, relies_on: Vec::new(), side_effects: reach.side_effects };
        let mut judgement = Judgement { safety, no_copies, helpers: Helpers::new() };
        verdicts[file].consulted.extend(reach.functions.iter().map(|it| it.file).filter(|other| *other != file));
        let mut relied_on = BTreeSet::new();
        for function in reach.functions.into_iter().filter(|_| judgement.safety.serial.is_none()) {
            verdicts[function.file].guarded.insert(function.symbol.clone());
            if function.file != file {
                serving_others[function.file].insert(function);
                relied_on.insert(function.file);
                let effects = program.effects(file, function.symbol);
                judgement.helpers.extend(effects.map(|it| (function.symbol.clone(), it.to_vec())));
            }
        }
        judged.push((file, symbol, judgement, relied_on));
    }
    for (verdict, functions) in verdicts.iter_mut().zip(&serving_others).filter(|(_, functions)| !functions.is_empty())
    {
        verdict.digest = Some(digest_of_functions(&program, functions));
    }
    for (file, symbol, mut judgement, relied_on) in judged {
        judgement.safety.relies_on = relied_on.into_iter().filter_map(|other| verdicts[other].digest).collect();
        verdicts[file].kernels.insert(symbol.clone(), judgement);
    }
    verdicts
}

/// Gives each file its part in a proof that loops may wait.
fn share_out(proof: chains::Proof, summaries: &[&Summary], verdicts: &mut [Verdict]) {
    let chains::Proof { automaton, files, all_files, relies_on, outcomes } = proof;
    for (file, verdict) in verdicts.iter_mut().enumerate() {
        let is_adopted = |location: &Location| verdict.adopted.iter().any(|(_, it)| it.location == *location);
        let own = outcomes.iter().filter(|(location, _)| files.contains(&file) || is_adopted(location));
        verdict.waiting.outcomes.extend(own.cloned().collect::<Vec<_>>());
    }
    for &file in &all_files {
        verdicts[file].consulted.extend(all_files.iter().filter(|other| **other != file));
    }
    let (Some(automaton), Some(&first)) = (automaton, files.first()) else { return };
    verdicts[first].waiting.automaton = Some(automaton);
    for file in all_files {
        verdicts[file].waiting.digest = Some(chains::digest_of(summaries[file]));
    }
    for function in relies_on {
        verdicts[function.file].traced.insert(function.symbol.clone());
    }
}

fn note_flag_reader(summaries: &[&Summary], verdicts: &mut [Verdict]) {
    let reads_flags = |summary: &&Summary| {
        let mut calls = summary.functions.values().flat_map(|function| function.calls.keys());
        calls.any(|symbol| is_listed(FLAG_READERS, symbol))
    };
    let Some(reader) = summaries.iter().position(reads_flags) else { return };
    for (file, verdict) in verdicts.iter_mut().enumerate() {
        verdict.reads_flags = true;
        verdict.consulted.extend((file != reader).then_some(reader));
    }
}

/// Gives each loop to the files that define its kernel, if its own does not. Returns the kernels of each file, with
/// their names.
fn place_loops<'a>(program: &Program<'a>, verdicts: &mut [Verdict]) -> BTreeMap<(usize, &'a Symbol), &'a str> {
    let mut kernels = BTreeMap::new();
    for (file, summary) in program.summaries.iter().enumerate() {
        for LoopSite { kernel, name, par_loop } in &summary.loops {
            let mut homes: Vec<usize> = program.definitions(file, kernel).iter().map(|it| it.file).collect();
            if homes.is_empty() {
                homes.push(file);
            }
            for home in homes {
                kernels.insert((home, kernel), name.as_str());
                if home != file {
                    verdicts[home].adopted.push((kernel.clone(), par_loop.clone()));
                    verdicts[home].consulted.insert(file);
                    verdicts[file].given_away.insert(kernel.clone());
                    verdicts[file].consulted.insert(home);
                }
            }
        }
    }
    for Candidate { site, site_file, taken, taker } in pointers::candidates(program) {
        for Defined { file: home, .. } in program.definitions(taker, &taken.kernel) {
            kernels.insert((home, &taken.kernel), &taken.name);
            verdicts[home].adopted.extend(site.loops.iter().map(|par_loop| (taken.kernel.clone(), par_loop.clone())));
            verdicts[home].consulted.extend([site_file, taker]);
            verdicts[site_file].served.extend(site.loops.first().map(|par_loop| par_loop.location.clone()));
            verdicts[site_file].consulted.extend([home, taker]);
        }
    }
    kernels
}

/// A digest of all that the analysis took from some functions, having found no state in them.
fn digest_of_functions(program: &Program, functions: &BTreeSet<Defined>) -> u64 {
    let taken = |defined: &Defined| {
        let Function { calls, lends, writes, effects, side_effects, .. } = program.function(*defined);
        let escapes = [lends, writes].map(|findings| Vec::from_iter(findings.keys()));
        digest((defined.symbol, Vec::from_iter(calls.keys()), escapes, effects, side_effects))
    };
    digest(Vec::from_iter(functions.iter().map(taken)))
}

impl Verdict {
    /// Equal fingerprints give equal translations of one file.
    pub fn fingerprint(&self) -> u64 {
        let Self { kernels, adopted, given_away, served, guarded, reads_flags, waiting, traced, .. } = self;
        digest((kernels, adopted, given_away, served, guarded, self.digest, reads_flags, waiting, traced))
    }

    /// Takes from a file's loops all that the rest of the program makes unsafe.
    pub fn apply(&self, unit: &mut Unit) {
        let is_given_away = |par_loop: &mut Loop| self.given_away.contains(&unit.kernels[par_loop.kernel].symbol);
        let if_not_found =
            |par_loop: Loop| (par_loop.location, "the file that defines its kernel is not linked as translated".into());
        let given_away: Vec<_> = unit.loops.extract_if(.., is_given_away).map(if_not_found).collect();
        unit.fallbacks.splice(0..0, given_away);
        unit.fallbacks.extend(unit.untranslated.extract_if(.., |(location, _)| self.served.contains(location)));
        unit.digest = self.digest;
        unit.waiting = self.waiting.clone();
        unit.reads_flags |= self.reads_flags;
        for kernel in &mut unit.kernels {
            let Some(Judgement { safety, no_copies, helpers }) = self.kernels.get(&kernel.symbol) else {
                continue;
            };
            kernel.safety = safety.clone();
            if let Some(entry) = kernel.approximation.filter(|_| !helpers.is_empty()) {
                let declared = kernel.declared_params;
                let params = Parameter::all(&kernel.params[..declared]);
                let behaviour = usage::of_function(&unit.approximations, entry, &params, helpers);
                kernel.usages.splice(..declared, behaviour.usages);
            }
            if let Some(reason) = no_copies {
                kernel.device = Err(reason.clone());
                kernel.body = Err(reason.clone());
            }
        }
    }
}
