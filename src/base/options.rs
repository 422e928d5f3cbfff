//! Settings from the command line and the environment.

use std::path::PathBuf;
use std::str::FromStr;

use super::{Error, Result, bail, ensure};

/// Where translated loops run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// On one CPU thread.
    Sequential,
    /// On CPU threads.
    Threads,
    /// On an NVIDIA GPU.
    Cuda,
    /// On an AMD GPU.
    Hip,
}

impl Target {
    pub(crate) fn is_device(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }
}

/// What `OMP_PROC_BIND` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ThreadBinding {
    /// Nothing: threads that fill their CPUs keep to one each, but are not bound.
    #[default]
    Unset,
    /// The system moves threads as it likes.
    Free,
    /// Threads sit on consecutive CPUs.
    Close,
    /// Threads sit as far apart as they can.
    Spread,
    /// Threads sit on the first thread's CPU.
    Primary,
}

/// What `LOP2_GPU_FUSION` asks for: the loops of a chain that share a GPU kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stages {
    /// None do.
    Single,
    /// Those on one set, with the small loops that change its rows.
    OnOneSet,
    /// Those, and all that can run from the side of its rows.
    Gathered,
}

/// What `LOP2_GPU_INC` asks for: how a GPU keeps increments through a map apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Increments {
    /// By atomics.
    #[default]
    Atomic,
    /// By colouring blocks, and the threads within each.
    Colour,
    /// By staging them, and adding them in the declared order. `LOP2_REPRODUCIBLE` asks for this, and with it for
    /// reductions that do not depend on order.
    InOrder,
}

/// Upstream's command-line settings. A Fortran program may add to them after `op_init`, so the store has a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flags {
    /// `OP_BLOCK_SIZE=`: the threads in a block of upstream's generated GPU code.
    pub block_size: u32,
    /// `OP_PART_SIZE=`: the elements in a block of an `op_plan`, or 0 to have it chosen.
    pub part_size: u32,
    /// `OP_CACHE_LINE_SIZE=`: for an `op_plan`'s traffic estimate.
    pub cache_line_size: u32,
    /// `OP_TEST_FREQ=`: the core elements between two polls of a halo exchange.
    pub test_frequency: u32,
    /// `OP_MAPS_BASE_INDEX=`: the number that maps give a set's first element.
    pub map_base: u32,
    /// `OP_CUDA_REDUCTIONS_MIB=`: the memory for reductions in upstream's generated GPU code; negative for no limit.
    pub reductions_mib: i32,
    /// `OP_HYBRID_BALANCE`: a GPU rank's load relative to a CPU rank's.
    pub hybrid_balance: Option<f64>,
    /// `OP_AUTO_SOA`: every dat is SoA on a GPU.
    pub auto_soa: bool,
    /// `OP_PARTIAL_EXCHANGE`: maps that reach little of a halo exchange only that part.
    pub partial_exchange: bool,
    /// `OP_NO_REALLOC`: dats use the program's arrays in place.
    pub no_realloc: bool,
    /// `-gpudirect`: MPI gets device buffers.
    pub gpu_direct: bool,
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            block_size: 64,
            part_size: 0,
            cache_line_size: 128,
            test_frequency: 1 << 30,
            map_base: 0,
            reductions_mib: 5,
            hybrid_balance: None,
            auto_soa: false,
            partial_exchange: false,
            no_realloc: false,
            gpu_direct: false,
        }
    }
}

impl Flags {
    /// Applies one command-line argument. As upstream, a setting counts wherever in the argument it stands.
    pub fn apply_argument(&mut self, argument: &str) -> Result<()> {
        let value_of = |name: &str| {
            let rest = argument.split_once(&format!("{name}="))?.1;
            Some(rest.split([' ', ',', ';']).next().unwrap_or(rest))
        };
        let counts: [(&str, &mut u32, u32, u32); 5] = [
            ("OP_BLOCK_SIZE", &mut self.block_size, 1, 1024),
            ("OP_PART_SIZE", &mut self.part_size, 0, i32::MAX as u32),
            ("OP_CACHE_LINE_SIZE", &mut self.cache_line_size, 1, i32::MAX as u32),
            ("OP_TEST_FREQ", &mut self.test_frequency, 1, i32::MAX as u32),
            ("OP_MAPS_BASE_INDEX", &mut self.map_base, 0, 1),
        ];
        for (name, setting, least, most) in counts {
            if let Some(value) = value_of(name) {
                *setting = number(name, value, &format!("{least} to {most}"), |n| (least..=most).contains(n))?;
            }
        }
        if let Some(value) = value_of("OP_CUDA_REDUCTIONS_MIB") {
            self.reductions_mib = number("OP_CUDA_REDUCTIONS_MIB", value, "a whole number", |_| true)?;
        }
        if let Some(value) = value_of("OP_HYBRID_BALANCE") {
            self.hybrid_balance = Some(balance(value)?);
        }
        self.auto_soa |= argument.contains("OP_AUTO_SOA");
        self.partial_exchange |= argument.contains("OP_PARTIAL_EXCHANGE");
        self.no_realloc |= argument.contains("OP_NO_REALLOC");
        self.gpu_direct |= argument.contains("-gpudirect");
        Ok(())
    }
}

/// Every setting. `docs/reference.md` describes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Those of the command line, as `op_init` found them.
    pub flags: Flags,
    /// Whether flush-to-zero was on at `op_init`. Compilers set it for speed, so it then keeps no loop from a GPU.
    pub started_flushing: bool,
    /// `OP_PROFILE_LEVEL`: how much `op_profile_*` records.
    pub profile_level: u8,
    /// `OP_PROFILE_JSON_OUTPUT`: a file that `op_profile_output` also writes.
    pub profile_json: Option<PathBuf>,
    /// `LOP2_PROFILE`: where the record of each launch goes.
    pub profile: Option<PathBuf>,
    /// `LOP2_PROFILE_METRICS`: the counters for it.
    pub profile_metrics: Vec<String>,
    /// `OMP_NUM_THREADS`.
    pub threads: Option<usize>,
    /// `OMP_PROC_BIND`.
    pub binding: ThreadBinding,
    /// `OMP_STACKSIZE`, or `GOMP_STACKSIZE`.
    pub stack_bytes: Option<usize>,
    /// `LOP2_TARGET`: overrides the target that loops were translated for.
    pub target: Option<Target>,
    /// `LOP2_DEVICE=emulated`: the host stands in for the GPU.
    pub emulate_device: bool,
    /// `LOP2_GPU_INC`.
    pub gpu_increments: Increments,
    /// `LOP2_GPU_TEAM`: the threads for each element where a kernel allows several, or 0 for one on copies of its rows.
    pub gpu_team: Option<usize>,
    /// `LOP2_GPU_FUSION`. Unset, timing decides.
    pub gpu_fusion: Option<Stages>,
    /// `LOP2_CACHE_DIR`, or the user's cache: where compiled GPU kernels are kept.
    pub cache_dir: Option<PathBuf>,
    /// `LOP2_CACHE_SIZE`: how much they may take there.
    pub cache_bytes: usize,
    /// `LOP2_RENUMBER`: the mesh is renumbered for locality always, or never. Unset, it is where that pays and cannot show.
    pub renumber: Option<bool>,
    /// `LOP2_LENIENT`: a mismatch that upstream tolerates is a warning.
    pub lenient: bool,
    /// `LOP2_CHECK`: each kernel is watched for bugs as it runs.
    pub check: bool,
    /// `LOP2_REPRODUCIBLE`: results do not depend on ranks, threads or numbering.
    pub reproducible: bool,
    /// `LOP2_CHAINS`: loops wait where nothing can tell, and then run together.
    pub chains: bool,
}

impl Default for Options {
    /// Those of an empty environment, but with threads that the system may move.
    fn default() -> Self {
        let unset = Self::from_environment(|_| None).expect("no value is wrong");
        Self { binding: ThreadBinding::Free, ..unset }
    }
}

impl Options {
    /// Reads the environment through `lookup`.
    pub fn from_environment(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let given = |name: &str| lookup(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        // OpenMP's variables are lists with one item for each level of nesting.
        let outermost = |name: &str| Some(given(name)?.split(',').next()?.trim().to_ascii_lowercase());
        let user_cache = given("XDG_CACHE_HOME").or_else(|| Some(given("HOME")? + "/.cache"));
        let size = |name: &str| given(name).map(|value| bytes(name, &value));
        Ok(Self {
            flags: Flags {
                auto_soa: lookup("OP_AUTO_SOA").is_some(),
                hybrid_balance: given("OP_HYBRID_BALANCE").map(|value| balance(&value)).transpose()?,
                ..Flags::default()
            },
            started_flushing: false,
            profile_level: given("OP_PROFILE_LEVEL")
                .map_or(Ok(1), |value| number("OP_PROFILE_LEVEL", &value, "0 to 3", |level| *level <= 3))?,
            profile_json: given("OP_PROFILE_JSON_OUTPUT").map(PathBuf::from),
            profile: given("LOP2_PROFILE").map(PathBuf::from),
            profile_metrics: metrics(&given("LOP2_PROFILE_METRICS").unwrap_or_default())?,
            threads: outermost("OMP_NUM_THREADS")
                .map(|value| number("OMP_NUM_THREADS", &value, "1 to 4096", |n| (1..=4096).contains(n)))
                .transpose()?,
            binding: choose("OMP_PROC_BIND", outermost("OMP_PROC_BIND"), BINDINGS)?.unwrap_or_default(),
            stack_bytes: size("OMP_STACKSIZE").or_else(|| size("GOMP_STACKSIZE")).transpose()?,
            target: choose("LOP2_TARGET", given("LOP2_TARGET"), TARGETS)?,
            emulate_device: choose("LOP2_DEVICE", given("LOP2_DEVICE"), &[("emulated", true), ("gpu", false)])?
                .unwrap_or(false),
            gpu_increments: choose("LOP2_GPU_INC", given("LOP2_GPU_INC"), INCREMENTS)?.unwrap_or_default(),
            gpu_team: given("LOP2_GPU_TEAM")
                .map(|value| number("LOP2_GPU_TEAM", &value, "0 to 32", |threads| *threads <= 32))
                .transpose()?,
            gpu_fusion: choose("LOP2_GPU_FUSION", given("LOP2_GPU_FUSION"), STAGES)?,
            cache_dir: given("LOP2_CACHE_DIR").or_else(|| Some(user_cache? + "/lop2")).map(PathBuf::from),
            cache_bytes: size("LOP2_CACHE_SIZE").unwrap_or(Ok(CACHE_BYTES))?,
            renumber: choose("LOP2_RENUMBER", given("LOP2_RENUMBER"), SWITCH)?,
            lenient: choose("LOP2_LENIENT", given("LOP2_LENIENT"), SWITCH)?.unwrap_or(false),
            check: choose("LOP2_CHECK", given("LOP2_CHECK"), SWITCH)?.unwrap_or(false),
            reproducible: choose("LOP2_REPRODUCIBLE", given("LOP2_REPRODUCIBLE"), SWITCH)?.unwrap_or(false),
            chains: choose("LOP2_CHAINS", given("LOP2_CHAINS"), SWITCH)?.unwrap_or(true),
        })
    }
}

/// Some thousands of kernels, and little enough for a home folder's quota.
const CACHE_BYTES: usize = 256 << 20;

const SWITCH: &[(&str, bool)] = &[("0", false), ("1", true)];

const TARGETS: &[(&str, Target)] = &[
    ("seq", Target::Sequential),
    ("cpu", Target::Threads),
    ("openmp", Target::Threads),
    ("cuda", Target::Cuda),
    ("hip", Target::Hip),
];

const INCREMENTS: &[(&str, Increments)] =
    &[("atomic", Increments::Atomic), ("colour", Increments::Colour), ("color", Increments::Colour)];

const STAGES: &[(&str, Stages)] = &[("none", Stages::Single), ("sets", Stages::OnOneSet), ("gather", Stages::Gathered)];

const BINDINGS: &[(&str, ThreadBinding)] = &[
    ("false", ThreadBinding::Free),
    ("true", ThreadBinding::Close),
    ("close", ThreadBinding::Close),
    ("spread", ThreadBinding::Spread),
    ("primary", ThreadBinding::Primary),
    ("master", ThreadBinding::Primary),
];

/// Splits a list at commas and spaces, but not between the slashes of an event such as `cpu/event=0xc0,umask=1/`.
fn metrics(text: &str) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    let mut in_event = false;
    for letter in text.chars() {
        in_event ^= letter == '/';
        match names.last_mut().filter(|_| !letter.is_whitespace() && (in_event || letter != ',')) {
            Some(name) => name.push(letter),
            None if in_event => {}
            None => names.push(String::new()),
        }
    }
    ensure!(!in_event, "LOP2_PROFILE_METRICS is {text:?}, in which an event lacks its closing slash");
    names.retain(|name| !name.is_empty());
    Ok(names)
}

/// A size as OpenMP spells it: a number, and a unit that is K unless it is given.
fn bytes(name: &str, text: &str) -> Result<usize> {
    let upper = text.to_ascii_uppercase();
    let in_unit = |(letter, unit): (char, usize)| Some((upper.strip_suffix(letter)?, unit));
    let units = [('B', 1), ('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
    let (digits, unit) = units.into_iter().find_map(in_unit).unwrap_or((&upper, 1 << 10));
    let size = digits.trim_end().parse::<usize>().ok().and_then(|count| count.checked_mul(unit));
    size.filter(|&size| isize::try_from(size).is_ok()).ok_or_else(|| {
        Error::new(format!("{name} is {text:?}, but must be a whole number and then B, K, M or G, such as 512M"))
    })
}

fn balance(text: &str) -> Result<f64> {
    number("OP_HYBRID_BALANCE", text, "a number above 0", |x: &f64| x.is_finite() && *x > 0.0)
}

fn number<T: FromStr>(name: &str, text: &str, expected: &str, allowed: impl Fn(&T) -> bool) -> Result<T> {
    text.parse().ok().filter(allowed).ok_or_else(|| Error::new(format!("{name} is {text:?}, but must be {expected}")))
}

fn choose<T: Copy>(name: &str, text: Option<String>, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    if let Some(&(_, choice)) = choices.iter().find(|(word, _)| *word == text) {
        return Ok(Some(choice));
    }
    let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
    bail!("{name} is {text:?}, but must be one of {}", words.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variable: &str, value: &str) -> Result<Options> {
        Options::from_environment(|name| (name == variable).then(|| value.to_owned()))
    }

    #[test]
    fn openmp_lists_give_their_outermost_level() {
        assert_eq!(with("OMP_NUM_THREADS", " 4,2").unwrap().threads, Some(4));
        assert_eq!(with("OMP_PROC_BIND", "SPREAD,close").unwrap().binding, ThreadBinding::Spread);
        assert_eq!(with("OMP_NUM_THREADS", "").unwrap().threads, None);
    }

    #[test]
    fn sizes_are_spelt_as_in_openmp() {
        let sizes =
            [("2000500B", 2_000_500), ("3000 k ", 3000 << 10), (" 10 M", 10 << 20), ("1g", 1 << 30), ("20", 20 << 10)];
        for (text, bytes) in sizes {
            assert_eq!(with("OMP_STACKSIZE", text).unwrap().stack_bytes, Some(bytes));
            assert_eq!(with("GOMP_STACKSIZE", text).unwrap().stack_bytes, Some(bytes));
        }
        for text in ["M", "-1", "1.5G", "1 0", "10MB", "99999999999999G"] {
            assert!(with("OMP_STACKSIZE", text).unwrap_err().to_string().contains(text));
        }
    }

    #[test]
    fn a_bad_value_is_quoted() {
        let error = with("LOP2_TARGET", "gpu").unwrap_err().to_string();
        assert_eq!(error, "LOP2_TARGET is \"gpu\", but must be one of seq, cpu, openmp, cuda, hip");
        let error = Options::default().flags.apply_argument("OP_TEST_FREQ=0").unwrap_err().to_string();
        assert!(error.starts_with("OP_TEST_FREQ is \"0\""), "{error}");
    }

    #[test]
    fn metrics_are_split_outside_events() {
        let names = with("LOP2_PROFILE_METRICS", "cycles, cpu/event=1, edge/ stalls,,").unwrap().profile_metrics;
        assert_eq!(names, ["cycles", "cpu/event=1,edge/", "stalls"]);
        assert!(with("LOP2_PROFILE_METRICS", "cpu/event=1,cycles").is_err());
    }

    #[test]
    fn arguments_match_anywhere() {
        let mut options = Options::default();
        options.flags.apply_argument("--OP_PART_SIZE=128 OP_NO_REALLOC   ").unwrap();
        assert_eq!((options.flags.part_size, options.flags.no_realloc, options.flags.block_size), (128, true, 64));
    }
}
