//! A loop's compiled kernels. For each pattern and each set of counts there may be several ways to run it: by one thread
//! for an element, or by teams of some size. The likeliest is compiled at once. If the loop turns out to matter, the others
//! are compiled in the background, and timed when they are ready.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::DeviceExecutor;
use super::claims::Verdicts;
use super::counts::{self, Variants};
use super::source::{Known, LoopProgram, Place, Team};
use super::trial::Trial;
use crate::base::{Increments, Result, SetId};
use crate::device::{Module, Order};
use crate::events::ActivityKind;
use crate::pattern::Pattern;
use crate::task::{Analysis, DeviceCode, Loop};

/// A program whose calls keep changing their dims or optional arguments starts afresh after this many kernels.
const MOST_KERNELS: usize = 4096;
/// A loop matters once it has had this many calls that moved this many bytes each.
const CALLS_THAT_MATTER: u32 = 3;
const BYTES_THAT_MATTER: usize = 8 << 20;

/// A kernel on the device.
pub struct Loaded {
    pub program: LoopProgram,
    pub kernel: Box<dyn Module>,
    /// The blocks that the device runs at once.
    pub resident_blocks: usize,
    pub most_blocks: usize,
    /// What its `lop2_constants` and `lop2_tables` hold.
    constants: RefCell<Vec<u8>>,
    tables: RefCell<Vec<u8>>,
}

impl Loaded {
    /// Brings its constants up to date, and the tables that are a part of it.
    pub fn update(&self, constants: &[u8], code: &DeviceCode) -> Result<()> {
        if *self.constants.borrow() != constants {
            self.kernel.set_variable(c"lop2_constants", constants)?;
            self.constants.replace(constants.to_vec());
        }
        let mut sent = self.tables.borrow_mut();
        let mut has_changed = false;
        for (place, table) in self.program.known.places().iter().zip(&code.tables) {
            let (Place::Stored(bytes), contents) = (place, &table.contents[0]) else { continue };
            if sent.get(bytes.start..bytes.start + contents.len()) != Some(contents) {
                sent.resize(self.program.known.tables_bytes(), 0);
                sent[bytes.start..][..contents.len()].copy_from_slice(contents);
                has_changed = true;
            }
        }
        if has_changed { self.kernel.set_variable(c"lop2_tables", &sent) } else { Ok(()) }
    }
}

/// One way to run a loop.
#[derive(Clone)]
pub struct Way {
    pub loaded: Rc<Loaded>,
    /// Whether a warp sums its increments to one row before it adds them.
    pub merges: bool,
}

/// A loop with one pattern and one set of counts.
#[derive(Default)]
pub struct Variant {
    ways: RefCell<Vec<Way>>,
    /// Those that are not loaded yet, the likeliest first, each with its compilation once that has been ordered.
    others: RefCell<VecDeque<(LoopProgram, Option<Order>)>>,
    calls_that_mattered: Cell<u32>,
    trials: RefCell<FxHashMap<SetId, Rc<RefCell<Trial>>>>,
    pub verdicts: RefCell<Verdicts>,
}

type ByPattern = FxHashMap<Pattern, Variants<Rc<Variant>>>;

#[derive(Default)]
pub struct Kernels {
    /// By the kernel and whether teams may run it.
    variants: FxHashMap<(usize, bool), ByPattern>,
    pub loaded: usize,
}

impl DeviceExecutor {
    /// The other settings promise the same bits in every run, and a team's sums depend on its size, which timing picks.
    pub(super) fn may_team(&self, code: &DeviceCode) -> bool {
        code.facts.team.is_some() && self.increments == Increments::Atomic
    }

    /// The forms of a loop that are worth trying, the likeliest first.
    pub(super) fn programs(
        &self,
        code: &DeviceCode,
        pattern: &Pattern,
        known: &Known,
        may_team: bool,
    ) -> Vec<LoopProgram> {
        let alone = || LoopProgram::new(pattern, self.increments).knowing(known.clone());
        let Some(team) = code.facts.team_with(&code.constants, code.automatic_bytes).filter(|_| may_team) else {
            return vec![alone()];
        };
        let sizes = match self.team_size {
            Some(size) => vec![(size > 0).then_some(size)],
            None => Team::sizes(pattern, team),
        };
        let of_size = |size: Option<usize>| match size {
            Some(size) => alone().for_teams(&code.facts, team, size),
            None => Some(alone()),
        };
        let mut programs: Vec<LoopProgram> = sizes.into_iter().filter_map(of_size).collect();
        programs.dedup_by_key(|program| program.team.as_ref().map(|team| team.size));
        if programs.is_empty() { vec![alone()] } else { programs }
    }

    /// The variant for a call, with at least one way loaded.
    pub(super) fn variant(
        &mut self,
        code: &DeviceCode,
        call: &Loop<'_>,
        Analysis { pattern, traffic, .. }: &Analysis,
        may_team: bool,
    ) -> Result<Rc<Variant>> {
        self.unload_if_full()?;
        let patterns = self.kernels.variants.entry((code.id, may_team)).or_default();
        let variants = match patterns.get_mut(pattern) {
            Some(variants) => variants,
            None => patterns.entry(pattern.clone()).or_default(),
        };
        let mut new = None;
        let make = |known: &Known| {
            new = Some(known.clone());
            Rc::default()
        };
        let variant = Rc::clone(variants.get_or_insert(counts::known(code, call.args), make));
        if let Some(known) = new {
            let programs = self.programs(code, pattern, &known, may_team);
            variant.others.replace(programs.into_iter().map(|program| (program, None)).collect());
        }
        if !variant.others.borrow().is_empty() {
            self.add_ways(&variant, code, call.name, *traffic)?;
        }
        Ok(variant)
    }

    fn add_ways(&mut self, variant: &Variant, code: &DeviceCode, name: &str, traffic: usize) -> Result<()> {
        let mut ways = variant.ways.borrow_mut();
        let mut others = variant.others.borrow_mut();
        let is_ready = |(_, order): &(LoopProgram, Option<Order>)| order.as_ref().is_some_and(Order::is_done);
        while ways.is_empty() || others.front().is_some_and(is_ready) {
            let start = Instant::now();
            let (program, _) = others.pop_front().expect("a loop has at least one form");
            let is_last_hope = ways.is_empty() && others.is_empty();
            let instead = (is_last_hope && program.team.is_some()).then(|| program.without_teams(self.increments));
            match self.load_program(program, code) {
                Ok(loaded) => {
                    let merging = loaded.program.can_merge().then(|| Way { loaded: Rc::clone(&loaded), merges: true });
                    ways.extend([Way { loaded, merges: false }].into_iter().chain(merging));
                }
                // A form may need more of something than the device has.
                Err(_) if !is_last_hope || instead.is_some() => others.extend(instead.map(|program| (program, None))),
                Err(error) => return Err(error),
            }
            self.context.events.activity(ActivityKind::Compile, name, start);
        }
        let calls = variant.calls_that_mattered.get().saturating_add((traffic >= BYTES_THAT_MATTER).into());
        if variant.calls_that_mattered.replace(calls) < calls && calls == CALLS_THAT_MATTER {
            for (program, order) in others.iter_mut() {
                let source = self.source(program, code);
                *order = Some(self.context.gpu().builder()?.order(source));
            }
        }
        Ok(())
    }

    fn load_program(&mut self, program: LoopProgram, code: &DeviceCode) -> Result<Rc<Loaded>> {
        let kernel = self.context.gpu().load(&self.source(&program, code))?;
        let resident_blocks = kernel.resident_blocks(program.shape.threads)?;
        let most_blocks = program.most_blocks(resident_blocks);
        let (constants, tables) = Default::default();
        self.kernels.loaded += 1;
        Ok(Rc::new(Loaded { program, kernel, resident_blocks, most_blocks, constants, tables }))
    }

    fn unload_if_full(&mut self) -> Result<()> {
        let Kernels { variants, loaded } = &mut self.kernels;
        if *loaded >= MOST_KERNELS {
            self.context.gpu().driver.synchronize()?;
            variants.clear();
            *loaded = 0;
        }
        Ok(())
    }

    /// The way for a call on `set`. If there are several, the trial that has picked it.
    pub(super) fn pick(&mut self, variant: &Variant, set: SetId) -> Result<(Way, Option<Rc<RefCell<Trial>>>)> {
        let ways = variant.ways.borrow();
        if let [only] = &ways[..] {
            return Ok((only.clone(), None));
        }
        let trial = Rc::clone(variant.trials.borrow_mut().entry(set).or_default());
        let way = trial.borrow_mut().next(ways.len())?;
        Ok((ways[way].clone(), Some(trial)))
    }
}
