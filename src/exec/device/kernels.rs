//! A loop's compiled kernels. Each pattern with each set of counts is a variant, and may have several candidates. The
//! likeliest is compiled at once. If the loop turns out to matter, the others are compiled in the background, and timed
//! when they are ready.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::CString;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::conflicts::Verdicts;
use super::counts::{self, Variants};
use super::programs;
use super::source::{Known, LoopProgram, TableStorage, symbols};
use super::trial::Trial;
use crate::base::{Result, SetId};
use crate::context::Context;
use crate::device::{Compilation, Module};
use crate::events::ActivityKind;
use crate::pattern::Pattern;
use crate::schedule::LoopStep;
use crate::task::DeviceCode;

/// A program whose calls keep changing their dims or optional arguments starts afresh after this many kernels.
const MOST_KERNELS: usize = 4096;
/// A loop matters once it has had this many calls that moved this many bytes each.
const CALLS_THAT_MATTER: u32 = 3;
const BYTES_THAT_MATTER: usize = 8 << 20;

pub struct LoadedKernel {
    pub program: LoopProgram,
    pub module: Box<dyn Module>,
    /// The blocks that the device runs at once.
    pub resident_blocks: usize,
    pub most_blocks: usize,
    /// For each of its loops.
    variables: Vec<RefCell<Variables>>,
}

/// One loop's `lop2_constants` and `lop2_tables`: their symbols, and what they hold.
struct Variables {
    symbols: [CString; 2],
    constants: Vec<u8>,
    tables: Vec<u8>,
}

impl LoadedKernel {
    pub fn load(context: &Context, program: LoopProgram, source: &str) -> Result<Self> {
        let module = context.gpu().load(source)?;
        let resident_blocks = module.resident_blocks(program.shape.threads)?;
        let most_blocks = program.most_blocks(resident_blocks);
        let unset = |symbols| RefCell::new(Variables { symbols, constants: Vec::new(), tables: Vec::new() });
        let variables = match &program.fused {
            Some(fused) => (0..fused.known.len()).map(symbols).map(unset).collect(),
            None => vec![unset([c"lop2_constants".into(), c"lop2_tables".into()])],
        };
        Ok(Self { program, module, resident_blocks, most_blocks, variables })
    }

    /// Brings the constants of its loop at `stage` up to date, and the tables that are a part of it.
    pub fn update(&self, stage: usize, constants: &[u8], code: &DeviceCode) -> Result<()> {
        let known = self.program.fused.as_ref().map_or(&self.program.known, |fused| &fused.known[stage]);
        let sent = &mut *self.variables[stage].borrow_mut();
        // With masked loads, `memcmp` takes a microcode assist on an empty vector's dangling pointer.
        if !constants.is_empty() && sent.constants != constants {
            self.module.set_variable(&sent.symbols[0], constants)?;
            sent.constants = constants.to_vec();
        }
        let mut has_changed = false;
        for (place, table) in known.places().iter().zip(&code.tables) {
            let (TableStorage::Stored(bytes), contents) = (place, &table.contents[0]) else { continue };
            if sent.tables.get(bytes.start..bytes.start + contents.len()) != Some(contents) {
                sent.tables.resize(known.tables_bytes(), 0);
                sent.tables[bytes.start..][..contents.len()].copy_from_slice(contents);
                has_changed = true;
            }
        }
        if has_changed { self.module.set_variable(&sent.symbols[1], &sent.tables) } else { Ok(()) }
    }
}

/// What runs one call.
pub struct Choice {
    pub kernel: Rc<LoadedKernel>,
    /// Whether a warp sums its increments to one row before it adds them.
    pub merges: bool,
    /// What has picked it, if there are several candidates.
    pub trial: Option<Rc<RefCell<Trial>>>,
    pub verdicts: Rc<Verdicts>,
}

/// A loop with one pattern and one set of counts.
#[derive(Default)]
struct Variant {
    /// Each kernel, and whether it merges.
    candidates: Vec<(Rc<LoadedKernel>, bool)>,
    /// The forms that are not loaded yet, the likeliest first, each with its compilation once that has started.
    unloaded: VecDeque<(LoopProgram, Option<Compilation>)>,
    calls_that_mattered: u32,
    trials: FxHashMap<SetId, Rc<RefCell<Trial>>>,
    verdicts: Rc<Verdicts>,
}

impl Variant {
    /// Loads the forms that have been compiled, and at least one if none is loaded. Returns how many.
    fn load(&mut self, context: &Context, name: &str, code: &DeviceCode) -> Result<usize> {
        let is_compiled =
            |(_, it): &(LoopProgram, Option<Compilation>)| it.as_ref().and_then(Compilation::result).is_some();
        let mut loaded = 0;
        while self.candidates.is_empty() || self.unloaded.front().is_some_and(is_compiled) {
            let start = Instant::now();
            let (program, _) = self.unloaded.pop_front().expect("a loop has at least one form");
            let is_only_form = self.candidates.is_empty() && self.unloaded.is_empty();
            let fallback = (is_only_form && program.team.is_some())
                .then(|| programs::without_teams(context, &program.pattern, &program.known));
            let source = programs::source(context, &program, code);
            match LoadedKernel::load(context, program, &source).map(Rc::new) {
                Ok(kernel) => {
                    self.candidates.push((Rc::clone(&kernel), false));
                    if kernel.program.can_merge() {
                        self.candidates.push((kernel, true));
                    }
                    loaded += 1;
                }
                Err(error) if is_only_form && fallback.is_none() => return Err(error),
                // A form may need more of something than the device has.
                Err(_) => self.unloaded.extend(fallback.map(|program| (program, None))),
            }
            context.events.activity(ActivityKind::Compile, name, start);
        }
        Ok(loaded)
    }

    /// Counts a call that has moved many bytes. After enough, starts compiling the other forms.
    fn count_large_call(&mut self, context: &Context, code: &DeviceCode) -> Result<()> {
        self.calls_that_mattered = self.calls_that_mattered.saturating_add(1);
        if self.calls_that_mattered == CALLS_THAT_MATTER {
            for (program, compilation) in &mut self.unloaded {
                *compilation = Some(context.gpu().builder()?.start(programs::source(context, program, code)));
            }
        }
        Ok(())
    }

    fn choose(&mut self, set: SetId) -> Result<Choice> {
        let count = self.candidates.len();
        let trial = (count > 1).then(|| Rc::clone(self.trials.entry(set).or_default()));
        let number = match &trial {
            Some(trial) => trial.borrow_mut().next(count)?,
            None => 0,
        };
        let (kernel, merges) = self.candidates[number].clone();
        Ok(Choice { kernel, merges, trial, verdicts: Rc::clone(&self.verdicts) })
    }
}

#[derive(Default)]
pub struct Kernels {
    /// By the kernel and whether teams may run it.
    variants: FxHashMap<(usize, bool), FxHashMap<Pattern, Variants<Variant>>>,
    loaded: usize,
}

impl Kernels {
    /// The kernel for a call, which is compiled now if there is none yet.
    pub fn choose(
        &mut self,
        context: &Context,
        step: &LoopStep<'_>,
        code: &DeviceCode,
        allows_teams: bool,
    ) -> Result<Choice> {
        if self.loaded >= MOST_KERNELS {
            context.gpu().driver.synchronize()?;
            *self = Self::default();
        }
        let pattern = &step.analysis.pattern;
        let patterns = self.variants.entry((code.id, allows_teams)).or_default();
        let variants = match patterns.get_mut(pattern) {
            Some(variants) => variants,
            None => patterns.entry(pattern.clone()).or_default(),
        };
        let new_variant = |known: &Known| {
            let programs = programs::worth_trying(context, code, pattern, known, allows_teams);
            Variant { unloaded: programs.into_iter().map(|program| (program, None)).collect(), ..Variant::default() }
        };
        let variant = variants.get_or_insert(counts::known(code, step.call.args), new_variant);
        if !variant.unloaded.is_empty() {
            self.loaded += variant.load(context, step.call.name, code)?;
            if step.analysis.traffic >= BYTES_THAT_MATTER {
                variant.count_large_call(context, code)?;
            }
        }
        variant.choose(step.call.set)
    }
}
