//! A chain's kernels, from their sources until they are loaded. Its loops run one by one meanwhile.

use std::rc::{Rc, Weak};
use std::time::Instant;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::memory::{SecondCopies, SharedMemory};
use super::route::{ReadyKernel, Stock};
use crate::base::Result;
use crate::context::Context;
use crate::device::Compilation;
use crate::events::ActivityKind;
use crate::exec::device::kernels::LoadedKernel;
use crate::exec::device::programs;
use crate::exec::device::source::{Known, LoopProgram};
use crate::schedule::{FusionPlan, KernelPlan, LoopStep};
use crate::store::Store;

/// A compiler takes a core for a second, and the program waits for it at its end. So a chain must first have run for
/// about this long, on a device that takes this long for a launch and moves this many bytes in a second.
const SECONDS_THAT_MATTER: f64 = 2e-3;
const LAUNCH_SECONDS: f64 = 4e-6;
const BANDWIDTH: f64 = 2e12;

/// What all chains' kernels share.
#[derive(Default)]
pub struct Shared {
    /// By the hash of their source.
    kernels: FxHashMap<u128, Weak<LoadedKernel>>,
    memory: SharedMemory,
}

/// One of a plan's kernels.
struct Source {
    number: usize,
    program: LoopProgram,
    text: String,
}

#[derive(Default)]
pub struct Compiling {
    sources: Vec<Source>,
    /// `None` until the chain matters. Those that were in the cache have none.
    compilations: Option<Vec<Compilation>>,
    seconds_run: f64,
}

impl Compiling {
    /// For the `wanted` kernels, compiled for what is `known` of each loop.
    pub fn new(
        plan: &FusionPlan,
        wanted: &[usize],
        known: &[Known],
        loops: &[LoopStep<'_>],
        context: &Context,
    ) -> Result<Self> {
        let source = |&number: &usize| {
            let KernelPlan { fusion, stages, .. } = &*plan.kernels[number];
            let codes: Vec<_> = stages.iter().map(|&at| loops[at].device_code()).collect();
            let (program, text) =
                programs::fused(context, fusion, stages.iter().map(|&at| known[at].clone()).collect(), &codes)?;
            Some(Source { number, program, text })
        };
        let sources: Vec<Source> = wanted.iter().filter_map(source).collect();
        let builder = context.gpu().builder()?;
        let compilations = sources.iter().all(|source| builder.has(&source.text)).then(Vec::new);
        Ok(Self { sources, compilations, seconds_run: 0.0 })
    }

    /// Counts a call of the chain, and returns whether all its kernels have been compiled.
    pub fn poll(&mut self, loops: &[LoopStep<'_>], context: &Context) -> Result<bool> {
        if self.compilations.is_none() {
            let seconds = |step: &LoopStep<'_>| LAUNCH_SECONDS + step.analysis.traffic as f64 / BANDWIDTH;
            self.seconds_run += loops.iter().map(seconds).sum::<f64>();
            if self.seconds_run >= SECONDS_THAT_MATTER {
                self.start(context)?;
            }
        }
        Ok(self.compilations.as_ref().is_some_and(|all| all.iter().all(|it| it.result().is_some())))
    }

    pub fn start(&mut self, context: &Context) -> Result<()> {
        let mut texts: Vec<String> = self.sources.iter().map(|source| source.text.clone()).collect();
        texts.sort_unstable();
        texts.dedup();
        self.compilations = Some(context.gpu().builder()?.start_each(texts, context.pool.threads()));
        Ok(())
    }

    /// Waits for the kernels, and loads them in their order. One that fails, or that there is no room for, is left out.
    pub fn finish(
        self,
        plan: &FusionPlan,
        loops: &[LoopStep<'_>],
        shared: &mut Shared,
        store: &Store,
    ) -> Result<Stock> {
        let mut stock = Stock { kernels: vec![None; plan.kernels.len()], copies: Vec::new() };
        for source in self.sources {
            let number = source.number;
            stock.kernels[number] = shared.ready(source, &plan.kernels[number], &mut stock.copies, loops, store)?;
        }
        Ok(stock)
    }
}

impl Shared {
    fn ready(
        &mut self,
        source: Source,
        plan: &KernelPlan,
        copies: &mut SecondCopies,
        loops: &[LoopStep<'_>],
        store: &Store,
    ) -> Result<Option<ReadyKernel>> {
        let started = Instant::now();
        let loaded = self.load(source, &store.context);
        store.context.events.activity(ActivityKind::Compile, loops[plan.stages[0]].call.name, started);
        let loaded = match loaded {
            Ok(loaded) => loaded,
            Err(error) if store.context.options.gpu_fusion.is_some() => return Err(error),
            // A kernel may need more of something than the device has.
            Err(_) => return Ok(None),
        };
        let mut apart = plan.outputs.iter().filter(|output| output.must_go_apart);
        if !apart.all(|output| self.memory.add_copy(copies, output.dat, store)) {
            return Ok(None);
        }
        let mut lists = Vec::new();
        for (at, inverse) in &plan.inverses {
            let Some(list) = self.memory.list(inverse, &loops[*at], store)? else { return Ok(None) };
            lists.push(list);
        }
        Ok(Some(ReadyKernel { loaded, lists }))
    }

    fn load(&mut self, Source { program, text, .. }: Source, context: &Context) -> Result<Rc<LoadedKernel>> {
        let key = xxh3_128(text.as_bytes());
        if let Some(loaded) = self.kernels.get(&key).and_then(Weak::upgrade) {
            return Ok(loaded);
        }
        let loaded = Rc::new(LoadedKernel::load(context, program, &text)?);
        self.kernels.retain(|_, kernel| kernel.strong_count() > 0);
        self.kernels.insert(key, Rc::downgrade(&loaded));
        Ok(loaded)
    }
}
