//! What to try next. Each rule quotes the figures that made it fire, and its thresholds are the constants below.

#[cfg(test)]
mod tests;

use lop2::profile::format::{ActivityKind, Code, MapUse, Processor};

use super::figure::{Figure, listed};
use super::run::{Loop, Overhead, Run, Work, ratio};

/// Loops that together take less of the loops' time are not worth a word.
const MATTERS: f64 = 0.1;
/// Nor is set-up that is over this soon.
const NOTICEABLE_SECONDS: f64 = 0.5;
/// Gmsh's own order gives 0.3 to 0.7, and renumbering it over 0.9.
const POOR_LOCALITY: f64 = 0.8;
const NEAR_FLOOR: f64 = 0.75;
const FAR_FROM_FLOOR: f64 = 0.35;
const MUCH_WAITING: f64 = 0.2;
/// A launch this short is mostly overhead.
const SHORT_SECONDS: f64 = 15e-6;
/// So is one with so few elements on a rank.
const FEW_ELEMENTS: f64 = 2000.0;

pub struct Advice {
    pub title: &'static str,
    /// The figures. It may hold names.
    pub finding: String,
    /// What to do, with commands between backticks.
    pub remedy: &'static str,
}

/// Faults come first, and then what limits loops that have none.
const RULES: [fn(&Run) -> Option<Advice>; 16] = [
    poor_locality,
    untranslated,
    on_one_thread,
    left_on_the_host,
    repeated_copies,
    imbalance,
    waiting,
    upstream_code,
    reproducible,
    short_launches,
    small_loops,
    long_compilation,
    long_set_up,
    outside_loops,
    far_from_the_floor,
    at_the_floor,
];

/// What is said when no rule fires.
pub const NONE: &str = "Nothing in these figures stands out.";

pub fn advise(run: &Run) -> Vec<Advice> {
    RULES.iter().filter_map(|rule| rule(run)).collect()
}

/// Some loops that matter together.
struct Group<'a>(Vec<&'a Loop<'a>>);

impl<'a> Group<'a> {
    fn of(run: &'a Run, belongs: impl Fn(&Loop) -> bool) -> Option<Self> {
        Some(Self(run.loops.iter().filter(|it| belongs(it)).collect())).filter(|group| group.share() >= MATTERS)
    }

    fn share(&self) -> f64 {
        self.0.iter().map(|it| it.share).sum()
    }

    /// Such as "flux and update (62% of the loops' time)".
    fn names(&self) -> String {
        format!("{} ({} of the loops' time)", listed(self.0.iter().map(|it| &it.title)), Figure::percent(self.share()))
    }

    /// Such as "12% to 30%".
    fn range(&self, figure: impl Fn(&Loop) -> Option<f64>, spell: fn(Option<f64>) -> Figure) -> String {
        let [least, most] =
            [f64::min, f64::max].map(|pick| spell(self.0.iter().filter_map(|it| figure(it)).reduce(pick)));
        if least.text == most.text { least.text } else { format!("{least} to {most}") }
    }

    fn of_floor(&self) -> String {
        format!("{} reached {} of the floor.", self.names(), self.range(|it| it.of_floor(), Figure::percent))
    }
}

/// The loop's worst map, if that is poor. A boundary's small map is scattered on any mesh, and does not count.
fn poor_map<'a>(run: &Run, it: &Loop<'a>) -> Option<&'a MapUse> {
    let is_large = |map: &MapUse| {
        run.profile.kernels.iter().flat_map(|kernel| &kernel.maps).all(|other| map.entries >= other.entries / 50)
    };
    let poor = it.kernel.maps.iter().filter(|map| map.locality < POOR_LOCALITY && is_large(map));
    poor.min_by(|a, b| a.locality.total_cmp(&b.locality))
}

fn is_short(it: &Loop) -> bool {
    it.work.seconds_per_call().is_some_and(|seconds| seconds < SHORT_SECONDS)
}

fn elements_on_a_rank(it: &Loop) -> Option<f64> {
    ratio(it.work.all.elements, it.work.all.count).map(f64::round)
}

fn is_small(it: &Loop) -> bool {
    elements_on_a_rank(it).is_some_and(|elements| elements < FEW_ELEMENTS)
}

fn is_a_short_launch(it: &Loop) -> bool {
    it.kernel.processor == Processor::Gpu && is_short(it)
}

fn is_held_to_one_thread(run: &Run, it: &Loop) -> bool {
    run.profile.back_end == "openmp" && it.kernel.paths.iter().any(|path| path.one_thread)
}

fn waits_much(work: &Work) -> bool {
    work.wait_share().is_some_and(|share| share >= MUCH_WAITING)
}

fn is_near_floor(it: &Loop) -> bool {
    it.of_floor().is_some_and(|share| share >= NEAR_FLOOR)
}

fn poor_locality(run: &Run) -> Option<Advice> {
    let group = Group::of(run, |it| !run.profile.renumbered && poor_map(run, it).is_some())?;
    let maps = listed(group.0.iter().filter_map(|it| poor_map(run, it)).map(|map| &map.name));
    let near = group.range(|it| Some(poor_map(run, it)?.locality), Figure::percent);
    let loops = group.names();
    Some(Advice {
        title: "Maps have poor locality",
        finding: format!("{loops} went through {maps}, where only {near} of the entries are near recent ones."),
        remedy: "A translated program's mesh is renumbered unless `LOP2_RENUMBER` is 0, or the run has said why not. \
                 `LOP2_RENUMBER=1` insists, and `lop2 mesh renumber` orders the mesh's file for any program.",
    })
}

fn untranslated(run: &Run) -> Option<Advice> {
    let group = Group::of(run, |it| it.kernel.code == Code::Untranslated)?;
    Some(Advice {
        title: "Loops are untranslated",
        finding: format!("{} ran one element at a time, on one thread.", group.names()),
        remedy: "Build through `lop2 translate`, for SIMD lanes, threads or a GPU. If you did, its `--explain` says why a \
                 loop was left out.",
    })
}

fn on_one_thread(run: &Run) -> Option<Advice> {
    let group = Group::of(run, |it| it.kernel.code == Code::Translated && is_held_to_one_thread(run, it))?;
    Some(Advice {
        title: "Loops run on one thread",
        finding: format!("{} could not use the threads.", group.names()),
        remedy: "\"Why not faster\" says what to change in each.",
    })
}

fn left_on_the_host(run: &Run) -> Option<Advice> {
    let had_gpus = |it: &Loop| it.work.ranks.keys().all(|rank| run.ranks[rank].gpu.is_some());
    let group = Group::of(run, |it| it.kernel.processor == Processor::Cpu && had_gpus(it))?;
    Some(Advice {
        title: "Loops stay off the GPU",
        finding: format!("{} ran on the CPU, on ranks that have a GPU.", group.names()),
        remedy: "`lop2 translate --target cuda --explain` says what keeps each loop on the host.",
    })
}

/// The overheads of some kinds that `belong`, and their mean time on a rank.
fn overheads<'a>(
    run: &'a Run,
    kinds: &[ActivityKind],
    belongs: impl Fn(&Overhead) -> bool,
) -> (Vec<&'a Overhead<'a>>, f64) {
    let overheads: Vec<_> =
        run.overheads.iter().filter(|it| kinds.contains(&it.activity.kind) && belongs(it)).collect();
    let seconds = overheads.iter().map(|it| it.work.all.seconds).sum::<f64>() / run.ranks.len() as f64;
    (overheads, seconds)
}

fn repeated_copies(run: &Run) -> Option<Advice> {
    let (copies, seconds) =
        overheads(run, &[ActivityKind::CopyToGpu, ActivityKind::CopyFromGpu], |it| it.work.calls >= 10.0);
    let share = ratio(seconds, run.in_loops.seconds).filter(|&share| share >= MATTERS)?;
    let dats = listed(copies.iter().map(|it| &it.activity.name));
    let time = Figure::time(seconds);
    let share = Figure::percent(share);
    Some(Advice {
        title: "Data goes back and forth to the GPU",
        finding: format!("Repeated copies of {dats} took {time}, which adds {share} to the loops' time."),
        remedy: "A fetch, or a loop on the CPU, brings a whole dat to the host. Fetch less often, or reduce in a loop.",
    })
}

/// The share of the loops' time that even work would save. Ranks can be uneven in each loop and yet even in all.
fn lost_to_imbalance(run: &Run) -> Option<f64> {
    let by_loop: f64 = run.loops.iter().map(|it| it.work.excess()).sum();
    ratio(by_loop.max(run.in_loops.excess()), run.in_loops.seconds).filter(|&share| share >= MATTERS)
}

fn imbalance(run: &Run) -> Option<Advice> {
    let lost = Figure::percent(lost_to_imbalance(run)?);
    let gpus = run.ranks.values().filter(|rank| rank.gpu.is_some()).count();
    let is_hybrid = gpus > 0 && gpus < run.ranks.len();
    let worst = run.loops.iter().max_by(|a, b| a.work.excess().total_cmp(&b.work.excess()))?;
    let (title, work) = if is_hybrid { ("all loops", &run.in_loops) } else { (&*worst.title, &worst.work) };
    let (rank, _) = work.busiest();
    let elements = ratio(work.ranks[&rank].elements * work.ranks.len() as f64, work.all.elements).unwrap_or(1.0);
    let remedy = if is_hybrid {
        "Raise `OP_HYBRID_BALANCE` if that rank has no GPU, and lower it if it has."
    } else if elements - 1.0 < 0.5 * work.imbalance()? {
        "The split does not explain that. Look for ranks that share a core, or a kernel whose cost depends on its data."
    } else if run.overheads.iter().any(|it| it.activity.kind == ActivityKind::Partition) {
        "Give `op_partition` the set that the heavy loops run over, or try another partitioner."
    } else {
        "Call `op_partition`, which evens out the ranks' shares."
    };
    let longer = Figure::percent(work.imbalance());
    let elements = Figure::times(elements);
    let finding = format!(
        "In {title}, rank {rank} computed {longer} longer than the mean, on {elements} the mean count of elements. \
         Even work would save {lost} of the loops' time."
    );
    Some(Advice { title: "Ranks have uneven work", finding, remedy })
}

fn waiting(run: &Run) -> Option<Advice> {
    let share = run.in_loops.wait_share().filter(|_| waits_much(&run.in_loops))?;
    if lost_to_imbalance(run).is_some_and(|lost| lost >= 0.5 * share) {
        return None;
    }
    let worst = run.loops.iter().max_by(|a, b| a.work.all.wait_seconds.total_cmp(&b.work.all.wait_seconds))?;
    let remedy = match (worst.work.all.halo_bytes > 0.0, worst.kernel.processor) {
        (false, _) => "It sends no halo, so it waits for its reduction. Reduce less often, or use fewer ranks.",
        (true, Processor::Gpu) => "Use fewer ranks, or pass `-gpudirect` if the MPI takes device memory.",
        (true, Processor::Cpu) => "Use fewer ranks with more threads, or try `OP_TEST_FREQ=10000` to overlap messages.",
    };
    let finding = format!("Waiting took {} of the loops' time, most in {}.", Figure::percent(share), worst.title);
    Some(Advice { title: "Ranks wait for each other", finding, remedy })
}

fn upstream_code(run: &Run) -> Option<Advice> {
    let group = Group::of(run, |it| it.kernel.code == Code::Upstream && !is_near_floor(it))?;
    Some(Advice {
        title: "Loops are not lop2's",
        finding: format!("{} ran code from upstream's translator, or written by hand.", group.names()),
        remedy: "`lop2 translate` usually makes faster loops from the same `op_par_loop` calls.",
    })
}

fn reproducible(run: &Run) -> Option<Advice> {
    run.profile.reproducible.then(|| Advice {
        title: "Reproducible mode is on",
        finding: "Increments and reductions were added in a fixed order, which takes longer.".into(),
        remedy: "Unset `LOP2_REPRODUCIBLE` where speed matters more than the last bits.",
    })
}

fn short_launches(run: &Run) -> Option<Advice> {
    let group = Group::of(run, is_a_short_launch)?;
    let each = group.range(|it| it.work.seconds_per_call(), Figure::time);
    (group.share() >= 0.5).then(|| Advice {
        title: "Launches are too small for a GPU",
        finding: format!("{} took only {each} a launch, much of which is the launch itself.", group.names()),
        remedy: "Give each GPU more elements, or join loops over one set. `LOP2_TARGET=cpu` shows what the CPU would do.",
    })
}

fn small_loops(run: &Run) -> Option<Advice> {
    let group = Group::of(run, |it| is_small(it) && !is_a_short_launch(it))?;
    let each = group.range(elements_on_a_rank, Figure::whole);
    let loops = group.names();
    (group.share() >= 0.5).then(|| Advice {
        title: "Loops are too small to reach their speed",
        finding: format!("{loops} had only {each} elements on a rank, so starting them is much of their time."),
        remedy: "Profile a mesh of the real size. If this is one, use fewer ranks and threads.",
    })
}

/// Such as "3.00 s, 30% of the run", if that is noticeable and at least `least` of the run.
fn part_of_run(run: &Run, seconds: f64, least: f64) -> Option<String> {
    let share = ratio(seconds, run.breakdown().total()).filter(|&it| it >= least && seconds >= NOTICEABLE_SECONDS)?;
    Some(format!("{}, {} of the run", Figure::time(seconds), Figure::percent(share)))
}

fn long_compilation(run: &Run) -> Option<Advice> {
    let part = part_of_run(run, overheads(run, &[ActivityKind::Compile], |_| true).1, MATTERS)?;
    Some(Advice {
        title: "Kernels were compiled",
        finding: format!("Waiting for the compiler took {part}."),
        remedy: "The next run finds them in the cache. If it does not, set `LOP2_CACHE_DIR` to a folder that lasts.",
    })
}

fn long_set_up(run: &Run) -> Option<Advice> {
    use ActivityKind::{Halos, Partition, Plan, Renumber};
    let (steps, seconds) = overheads(run, &[Partition, Halos, Renumber, Plan], |_| true);
    let part = part_of_run(run, seconds, 0.25)?;
    Some(Advice {
        title: "Set-up is much of the run",
        finding: format!("It took {part}, most in \"{}\".", steps.first()?.title),
        remedy: "A longer run pays it only once. `INERTIAL` is a quick partitioner, and `lop2 mesh renumber` orders a \
                 mesh beforehand.",
    })
}

fn outside_loops(run: &Run) -> Option<Advice> {
    let part = part_of_run(run, run.breakdown().elsewhere, 0.5).filter(|_| !run.is_replayed())?;
    Some(Advice {
        title: "Most time is outside loops",
        finding: format!("The program's own code, its files and its calls of the library took {part}."),
        remedy: "The timeline shows when. Mark that code with `op_profile_enter`, or look at it with `perf`.",
    })
}

fn far_from_the_floor(run: &Run) -> Option<Advice> {
    let is_explained = |it: &Loop| {
        is_held_to_one_thread(run, it)
            || is_short(it)
            || is_small(it)
            || waits_much(&it.work)
            || poor_map(run, it).is_some()
    };
    let is_far = |it: &Loop| it.of_floor().is_some_and(|share| share < FAR_FROM_FLOOR);
    let is_ours = |it: &Loop| it.kernel.code == Code::Translated && !run.profile.reproducible;
    let group = Group::of(run, |it| it.share >= MATTERS && is_ours(it) && is_far(it) && !is_explained(it))?;
    let remedy = match group.0[0].kernel.processor {
        Processor::Cpu => {
            "Arithmetic or branches probably do. Check that `lop2 translate --explain` finds SIMD lanes, and that you \
             compile with `-O3 -march=native`."
        }
        Processor::Gpu => "Arithmetic, atomics or latency probably do. `LOP2_PROFILE_METRICS` can tell which.",
    };
    Some(Advice { title: "Memory does not limit some loops", finding: group.of_floor(), remedy })
}

fn at_the_floor(run: &Run) -> Option<Advice> {
    Some(Advice {
        title: "Some loops are as fast as memory allows",
        finding: Group::of(run, is_near_floor)?.of_floor(),
        remedy: "Only fewer bytes would speed them up: smaller types, or one loop in place of two over the same dats.",
    })
}
