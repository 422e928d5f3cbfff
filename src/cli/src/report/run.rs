//! The figures of one profile.

use std::collections::{BTreeMap, HashMap};

use lop2::profile::format::{
    Activity, ActivityKind, ChainPart, ChainProfile, Code, Counter, LoopProfile, Path, Processor, Profile, RankProfile,
    Record,
};

use super::figure::{distinct, listed, plural};

/// `None` where there is nothing to divide by.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    Some(part / whole).filter(|ratio| ratio.is_finite())
}

/// The greatest of figures that are not negative.
pub fn most(figures: impl IntoIterator<Item = f64>) -> f64 {
    figures.into_iter().fold(0.0, f64::max)
}

#[derive(Clone, Default)]
pub struct Totals<'a> {
    pub count: f64,
    pub seconds: f64,
    pub wait_seconds: f64,
    pub elements: f64,
    pub bytes: f64,
    pub halo_bytes: f64,
    pub counters: BTreeMap<&'a str, Counted>,
}

/// A counter's sum, and the launches and elements that it covers.
#[derive(Clone, Copy, Default)]
pub struct Counted {
    pub sum: f64,
    pub launches: f64,
    pub elements: f64,
}

impl Counted {
    /// The mean of a rate, and the sum of anything else.
    pub fn value(self, is_rate: bool) -> f64 {
        if is_rate { self.sum / self.launches } else { self.sum }
    }
}

impl<'a> Totals<'a> {
    fn add(&mut self, record: &'a Record) {
        self.count += record.count as f64;
        self.seconds += record.seconds;
        self.wait_seconds += record.wait_seconds.min(record.seconds);
        self.elements += record.elements as f64;
        self.bytes += record.bytes as f64;
        self.halo_bytes += record.halo_bytes as f64;
        for (name, value) in &record.counters {
            let counted = self.counters.entry(name).or_default();
            counted.sum += value;
            counted.launches += record.count as f64;
            counted.elements += record.elements as f64;
        }
    }

    /// The time that was not spent waiting for other ranks.
    pub fn busy(&self) -> f64 {
        self.seconds - self.wait_seconds
    }
}

/// Some records' sums, for each rank that has any and for all.
#[derive(Default)]
pub struct Work<'a> {
    pub ranks: BTreeMap<u32, Totals<'a>>,
    pub all: Totals<'a>,
    /// The slowest rank's.
    pub seconds: f64,
    /// The most of any rank.
    pub calls: f64,
}

impl<'a> Work<'a> {
    pub fn of(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut work = Self::default();
        for record in records {
            work.ranks.entry(record.rank).or_default().add(record);
            work.all.add(record);
        }
        work.seconds = most(work.ranks.values().map(|rank| rank.seconds));
        work.calls = most(work.ranks.values().map(|rank| rank.count));
        work
    }

    pub fn seconds_per_call(&self) -> Option<f64> {
        ratio(self.seconds, self.calls)
    }

    /// All ranks' bytes, in the slowest one's time.
    pub fn bandwidth(&self) -> Option<f64> {
        ratio(self.all.bytes, self.seconds).filter(|_| self.all.bytes > 0.0)
    }

    pub fn wait_share(&self) -> Option<f64> {
        ratio(self.all.wait_seconds, self.all.seconds)
    }

    pub fn mean_busy(&self) -> f64 {
        ratio(self.all.busy(), self.ranks.len() as f64).unwrap_or(0.0)
    }

    /// The rank that computes for longest, and that time.
    pub fn busiest(&self) -> (u32, f64) {
        let busy_times = self.ranks.iter().map(|(&rank, totals)| (rank, totals.busy()));
        busy_times.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }

    /// How much longer the busiest rank computes than the mean one.
    pub fn excess(&self) -> f64 {
        (self.busiest().1 - self.mean_busy()).max(0.0)
    }

    /// That excess, as a share of the mean.
    pub fn imbalance(&self) -> Option<f64> {
        ratio(self.excess(), self.mean_busy())
    }
}

pub struct Loop<'a> {
    /// Its name, and whatever tells it from its namesakes.
    pub title: String,
    pub kernel: &'a LoopProfile,
    pub work: Work<'a>,
    /// Of all loops' time.
    pub share: f64,
    /// The bandwidth of a plain copy, on all the ranks that ran it.
    pub floor: Option<f64>,
}

impl Loop<'_> {
    /// The ways that it ran, if its profile says. The commonest is first.
    pub fn ways(&self) -> Vec<String> {
        let mut paths: Vec<&Path> = self.kernel.paths.iter().collect();
        paths.sort_by_key(|path| std::cmp::Reverse(path.launches));
        distinct(paths.into_iter().map(path_name))
    }

    pub fn of_floor(&self) -> Option<f64> {
        ratio(self.work.bandwidth()?, self.floor?)
    }
}

pub struct Chain<'a> {
    /// Such as "1: save to update".
    pub title: String,
    pub chain: &'a ChainProfile,
    pub work: Work<'a>,
}

impl Chain<'_> {
    pub fn loops(&self) -> usize {
        self.chain.parts.iter().map(|part| part.loops.len()).sum()
    }

    /// Such as "gathered, fused, graph".
    pub fn way(&self) -> String {
        let mut ways = distinct(self.chain.parts.iter().filter_map(|part| part.way.as_deref()));
        if ways.is_empty() {
            ways.push("loop by loop");
        }
        ways.extend(self.chain.as_graph.then_some("graph"));
        ways.join(", ")
    }

    /// Its loops, with those that ran as one in brackets.
    pub fn outline(&self) -> String {
        let part = |part: &ChainPart| match &part.way {
            Some(way) => format!("[{way}: {}]", part.loops.join(", ")),
            None => part.loops.join(", "),
        };
        let parts: Vec<String> = self.chain.parts.iter().map(part).collect();
        let why = self.chain.why_loop_by_loop.as_ref().map(|why| format!(" Loops ran one by one because {why}."));
        format!("{}.{}", parts.join(", "), why.unwrap_or_default())
    }
}

/// The library's work of one kind on one object.
pub struct Overhead<'a> {
    pub title: String,
    pub activity: &'a Activity,
    pub work: Work<'a>,
}

/// A profile, and what follows from it.
pub struct Run<'a> {
    pub label: String,
    pub profile: &'a Profile,
    pub ranks: BTreeMap<u32, &'a RankProfile>,
    /// From `op_init` to the end of the last rank.
    pub seconds: f64,
    /// The slowest first.
    pub loops: Vec<Loop<'a>>,
    /// The slowest first.
    pub chains: Vec<Chain<'a>>,
    /// The slowest first.
    pub overheads: Vec<Overhead<'a>>,
    pub in_loops: Work<'a>,
}

/// Where the mean rank's seconds went.
pub struct Breakdown {
    pub computing: f64,
    pub waiting: f64,
    pub library: f64,
    pub elsewhere: f64,
}

impl Breakdown {
    pub fn total(&self) -> f64 {
        self.computing + self.waiting + self.library + self.elsewhere
    }

    pub fn parts(&self) -> [(&'static str, f64); 4] {
        let &Self { computing, waiting, library, elsewhere } = self;
        [("computing", computing), ("waiting", waiting), ("set-up and copies", library), ("outside loops", elsewhere)]
    }
}

impl<'a> Run<'a> {
    pub fn new((label, profile): (String, &'a Profile)) -> Self {
        let ranks = profile.ranks.iter().map(|rank| (rank.rank, rank)).collect();
        let overhead = |activity: &'a Activity| {
            let title = format!("{} {}", kind_name(activity.kind), activity.name).trim_end().to_owned();
            Overhead { title, activity, work: Work::of(&activity.records) }
        };
        let mut overheads: Vec<Overhead> = profile.activities.iter().map(overhead).collect();
        overheads.sort_by(|a, b| b.work.seconds.total_cmp(&a.work.seconds));
        Self {
            label,
            profile,
            seconds: most(profile.ranks.iter().map(|rank| rank.seconds)),
            loops: loops(profile, &ranks),
            chains: chains(profile),
            ranks,
            overheads,
            in_loops: Work::of(profile.kernels.iter().flat_map(|kernel| &kernel.launches)),
        }
    }

    pub fn has_several_ranks(&self) -> bool {
        self.ranks.len() > 1
    }

    /// The loops' share of the floor, weighted by their times.
    pub fn of_floor(&self) -> Option<f64> {
        let measured = self.loops.iter().filter_map(|it| Some((it.of_floor()? * it.share, it.share)));
        let (sum, weight) = measured.fold((0.0, 0.0), |(sum, weight), it| (sum + it.0, weight + it.1));
        ratio(sum, weight)
    }

    pub fn breakdown(&self) -> Breakdown {
        let mean = |seconds: f64| seconds / self.ranks.len() as f64;
        let library = self.overheads.iter().fold(0.0, |sum, overhead| sum + overhead.work.all.seconds);
        let all: f64 = self.ranks.values().map(|rank| rank.seconds).sum();
        Breakdown {
            computing: mean(self.in_loops.all.busy()),
            waiting: mean(self.in_loops.all.wait_seconds),
            library: mean(library),
            elsewhere: mean(all - self.in_loops.all.seconds - library).max(0.0),
        }
    }

    /// Such as "openmp, 2 ranks of 8 threads, on AMD EPYC".
    pub fn machine(&self) -> String {
        let ranks = || self.ranks.values();
        let mut text = format!("{}, {}", self.profile.back_end, plural(self.ranks.len(), "rank"));
        if self.loops.iter().any(|it| it.kernel.processor == Processor::Cpu) {
            text += &format!(" of {}", plural(ranks().map(|rank| rank.threads as usize).fold(1, usize::max), "thread"));
        }
        let models = ranks().map(|rank| rank.gpu.as_ref().unwrap_or(&rank.cpu)).filter(|model| !model.is_empty());
        match listed(models) {
            models if models.is_empty() => text,
            models => format!("{text}, on {models}"),
        }
    }

    /// What a reader must know to trust the figures.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.profile.notes.clone();
        if self.profile.merged && !notes.iter().any(|note| note.contains("merged")) {
            notes.push("Consecutive launches were merged, to keep memory bounded. Totals are exact.".into());
        }
        if self.is_replayed() {
            notes.push("Launches were replayed to collect counters. The replays count as time outside loops.".into());
        }
        if self.loops.is_empty() {
            notes.push("The program ran no loop.".into());
        }
        notes
    }

    /// What kept each of the `top` slowest loops from a faster path.
    pub fn hindrances(&self, top: usize) -> Vec<String> {
        let of_loop = |it: &Loop| -> Vec<String> {
            let sentence =
                |path: &Path| Some(format!("{} ({}): {}.", it.title, path_name(path), path.why_not_faster.as_ref()?));
            it.kernel.paths.iter().filter_map(sentence).collect()
        };
        self.loops.iter().take(top).flat_map(of_loop).collect()
    }

    /// The loops of each of the `top` slowest chains.
    pub fn chain_outlines(&self, top: usize) -> Vec<String> {
        (1..).zip(&self.chains).take(top).map(|(number, it)| format!("{number}: {}", it.outline())).collect()
    }

    pub fn is_replayed(&self) -> bool {
        self.loops.iter().any(|it| it.kernel.passes > 1)
    }

    /// The vendors' names for the counters that have figures.
    pub fn counted_events(&self) -> Vec<String> {
        let has_figures = |counter: &Counter| {
            let mut loops = self.loops.iter().filter(|it| it.kernel.processor == counter.processor);
            loops.any(|it| it.work.all.counters.contains_key(&*counter.name))
        };
        let renamed = self.profile.counters.iter().filter(|it| !it.event.is_empty() && it.event != it.name);
        let sentence = |it: &Counter| format!("{} is {} on the {}", it.name, it.event, processor_name(it.processor));
        renamed.filter(|it| has_figures(it)).map(sentence).collect()
    }

    /// Why some counters have no figures.
    pub fn missing_counters(&self) -> Vec<String> {
        let mut refused: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for counter in &self.profile.counters {
            if let Some(reason) = &counter.unavailable {
                refused.entry((processor_name(counter.processor), reason)).or_default().push(&counter.name);
            }
        }
        let mut skipped: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for it in &self.loops {
            for (counter, reason) in &it.kernel.uncounted {
                skipped.entry((counter, reason)).or_default().push(&it.title);
            }
        }
        let refused = refused.iter().map(|((at, why), names)| format!("{} on the {at}: {why}", names.join(", ")));
        let skipped = skipped.iter().map(|((name, why), loops)| format!("{name} for {}: {why}", listed(loops)));
        refused.chain(skipped).collect()
    }
}

fn loops<'a>(profile: &'a Profile, ranks: &BTreeMap<u32, &RankProfile>) -> Vec<Loop<'a>> {
    let kernels = || profile.kernels.iter().filter(|kernel| !kernel.launches.is_empty());
    let mut namesakes: HashMap<&str, Vec<&LoopProfile>> = HashMap::new();
    for kernel in kernels() {
        namesakes.entry(&kernel.name).or_default().push(kernel);
    }
    let telling: HashMap<&str, Vec<Trait>> = namesakes.iter().map(|(name, all)| (*name, telling_traits(all))).collect();
    let figures = |kernel: &'a LoopProfile| {
        let work = Work::of(&kernel.launches);
        let floor = work.ranks.keys().map(|rank| floor_of(ranks[rank], kernel.processor)).sum();
        Loop { title: title(kernel, &telling[&*kernel.name]), kernel, work, share: 0.0, floor }
    };
    let mut loops: Vec<Loop> = kernels().map(figures).collect();
    let seconds = loops.iter().map(|it| it.work.seconds).sum();
    for it in &mut loops {
        it.share = ratio(it.work.seconds, seconds).unwrap_or(0.0);
    }
    loops.sort_by(|a, b| b.work.seconds.total_cmp(&a.work.seconds));
    loops
}

fn chains(profile: &Profile) -> Vec<Chain<'_>> {
    let have_run = profile.chains.iter().filter(|chain| !chain.runs.is_empty());
    let mut chains: Vec<Chain> =
        have_run.map(|chain| Chain { title: String::new(), chain, work: Work::of(&chain.runs) }).collect();
    chains.sort_by(|a, b| b.work.seconds.total_cmp(&a.work.seconds));
    for (number, it) in (1..).zip(&mut chains) {
        let names: Vec<&String> = it.chain.parts.iter().flat_map(|part| &part.loops).collect();
        it.title = format!("{number}: {} to {}", names[0], names[names.len() - 1]);
    }
    chains
}

type Trait = fn(&LoopProfile) -> &str;

/// What differs among loops of one name.
fn telling_traits(namesakes: &[&LoopProfile]) -> Vec<Trait> {
    let traits: [Trait; 3] = [|it| &it.set, |it| processor_name(it.processor), |it| code_name(it.code)];
    traits.into_iter().filter(|of| namesakes.iter().any(|other| of(other) != of(namesakes[0]))).collect()
}

fn title(kernel: &LoopProfile, telling: &[Trait]) -> String {
    match telling.iter().map(|of| of(kernel)).collect::<Vec<_>>().as_slice() {
        [] => kernel.name.clone(),
        traits => format!("{} ({})", kernel.name, traits.join(", ")),
    }
}

/// In bytes a second.
pub fn floor_of(rank: &RankProfile, processor: Processor) -> Option<f64> {
    let floor = match processor {
        Processor::Cpu => rank.cpu_floor,
        Processor::Gpu => rank.gpu_floor,
    };
    floor.map(|floor| floor.bytes_per_second)
}

pub fn processor_name(processor: Processor) -> &'static str {
    match processor {
        Processor::Cpu => "CPU",
        Processor::Gpu => "GPU",
    }
}

pub fn code_name(code: Code) -> &'static str {
    match code {
        Code::Untranslated => "untranslated",
        Code::Upstream => "upstream",
        Code::Translated => "translated",
        Code::Library => "library",
    }
}

fn path_name(path: &Path) -> String {
    let body = path.chained.as_ref().map_or_else(|| path.body.clone(), |way| format!("{}/{way}", path.body));
    if path.one_thread { format!("{body}, one thread") } else { body }
}

pub fn kind_name(kind: ActivityKind) -> &'static str {
    match kind {
        ActivityKind::Plan => "plan",
        ActivityKind::Compile => "compile",
        ActivityKind::Partition => "partition",
        ActivityKind::Halos => "build halos",
        ActivityKind::Renumber => "renumber",
        ActivityKind::CopyToGpu => "copy to GPU",
        ActivityKind::CopyFromGpu => "copy from GPU",
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{healthy, run};

    #[test]
    fn a_loop_has_its_slowest_ranks_time_and_all_ranks_bytes() {
        let mut profile = healthy();
        let [first, second] = &mut profile.kernels[0].launches[..] else { unreachable!() };
        first.wait_seconds = 4.0;
        second.seconds = 8.0;
        let run = run(&profile);
        let flux = &run.loops[0];
        assert_eq!((flux.work.seconds, flux.work.calls, flux.share), (8.0, 1000.0, 0.8));
        assert_eq!((flux.work.bandwidth(), flux.floor, flux.of_floor()), (Some(7.5e9), Some(20e9), Some(0.375)));
        assert_eq!((flux.work.busiest(), flux.work.imbalance()), ((1, 8.0), Some(0.6)));
        assert_eq!(run.breakdown().parts().map(|(_, seconds)| seconds), [7.0, 2.0, 0.25, 0.75]);
    }

    #[test]
    fn a_floor_that_one_rank_lacks_is_not_estimated() {
        let mut profile = healthy();
        profile.ranks[1].cpu_floor = None;
        assert_eq!((run(&profile).loops[0].of_floor(), run(&profile).of_floor()), (None, None));
    }

    #[test]
    fn namesakes_are_told_apart_by_what_differs() {
        let mut profile = healthy();
        profile.kernels[1].name = "flux".into();
        let titles: Vec<String> = run(&profile).loops.into_iter().map(|it| it.title).collect();
        assert_eq!(titles, ["flux (edges)", "flux (cells)"]);
    }
}
