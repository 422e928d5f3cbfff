//! The names of the CPU's events, as `perf` spells them, and the numbers that the kernel knows them by.

use std::fs;
use std::path::{Path, PathBuf};

use perf_event_open_sys::bindings::{self, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE};

use crate::base::{Error, Result, bail};

/// Each list is in the order of the kernel's numbers.
const HARDWARE_EVENTS: [&str; 10] = [
    "cpu-cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE_EVENTS: [&str; 7] =
    ["cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults"];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// For each operation, the names of all accesses and of those that miss.
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Intel's `CYCLE_ACTIVITY.STALLS_TOTAL`, and the designs that have it. The kernel gives those no generic stall event.
const INTEL_STALLS: &str = "cpu/event=0xa3,umask=0x04,cmask=4/";
const WITH_INTEL_STALLS: [&str; 6] =
    ["haswell", "broadwell", "skylake", "icelake", "sapphire_rapids", "granite_rapids"];

const UNITS: &str = "/sys/bus/event_source/devices";

/// An event, as `perf_event_open` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub kind: u32,
    pub config: [u64; 3],
}

impl Encoding {
    fn new(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0] }
    }

    /// Whether the kernel counts it, and so it needs no hardware counter.
    pub(crate) fn is_software(self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
    }

    /// Whether it is a context switch or a migration, of which the program's own code would see none.
    pub(crate) fn happens_in_the_kernel(self) -> bool {
        self.is_software()
            && [bindings::PERF_COUNT_SW_CONTEXT_SWITCHES, bindings::PERF_COUNT_SW_CPU_MIGRATIONS]
                .map(u64::from)
                .contains(&self.config[0])
    }
}

impl perf_event::events::Event for Encoding {
    fn update_attrs(self, attributes: &mut bindings::perf_event_attr) {
        attributes.type_ = self.kind;
        [attributes.config, attributes.config1, attributes.config2] = self.config;
    }
}

/// The events that the kernel names alike on all processors.
pub(crate) fn generic() -> impl Iterator<Item = (String, Encoding)> {
    let listed = |kind, names: &'static [&str]| {
        names.iter().zip(0..).map(move |(name, number)| ((*name).to_owned(), Encoding::new(kind, number)))
    };
    let of_cache = |(cache, number): (&'static &str, u64)| {
        OPERATIONS.as_flattened().iter().zip(0u64..).map(move |(access, at)| {
            (format!("{cache}-{access}"), Encoding::new(PERF_TYPE_HW_CACHE, number | (at / 2) << 8 | (at % 2) << 16))
        })
    };
    let caches = CACHES.iter().zip(0..).flat_map(of_cache);
    listed(PERF_TYPE_HARDWARE, &HARDWARE_EVENTS).chain(caches).chain(listed(PERF_TYPE_SOFTWARE, &SOFTWARE_EVENTS))
}

/// The event that stands for `stalls` on this processor.
pub(crate) fn stalls() -> &'static str {
    let design = fs::read_to_string(Path::new(UNITS).join("cpu/caps/pmu_name")).unwrap_or_default();
    if WITH_INTEL_STALLS.contains(&design.trim()) { INTEL_STALLS } else { "stalled-cycles-backend" }
}

/// Takes a generic name, `rHEX`, `UNIT/TERM=VALUE,.../`, or a name that libpfm knows.
pub fn encode(name: &str) -> Result<Encoding> {
    if let Some((_, encoding)) = generic().find(|(known, _)| known == name) {
        return Ok(encoding);
    }
    if let Some(config) = name.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
        return Ok(Encoding::new(PERF_TYPE_RAW, config));
    }
    match name.strip_suffix('/').and_then(|name| name.split_once('/')) {
        Some((unit, terms)) => Unit::open(Path::new(UNITS), unit)?.encode(terms),
        None => {
            super::pfm::encode(name).map(|it| Encoding { kind: it.type_, config: [it.config, it.config1, it.config2] })
        }
    }
}

/// A counting unit, whose folder says how its events are put together. `perf_event::events::Dynamic` cannot read a
/// field in several ranges of bits, which AMD's `event` is.
struct Unit(PathBuf, u32);

impl Unit {
    fn open(units: &Path, name: &str) -> Result<Self> {
        let kind = fs::read_to_string(units.join(name).join("type")).ok().and_then(|text| text.trim().parse().ok());
        Ok(Self(units.join(name), kind.ok_or_else(|| Error::new(format!("this machine has no unit {name:?}")))?))
    }

    fn read(&self, folder: &str, name: &str) -> Option<String> {
        fs::read_to_string(self.0.join(folder).join(name)).ok().filter(|_| !name.contains('/'))
    }

    fn encode(&self, terms: &str) -> Result<Encoding> {
        let mut encoding = Encoding::new(self.1, 0);
        for term in terms.split(',') {
            let named_event = self.read("events", term);
            for term in named_event.as_deref().unwrap_or(term).trim().split(',') {
                let (field, value) = term.split_once('=').unwrap_or((term, "1"));
                let Some(place) = self.read("format", field) else { bail!("its unit has no event or field {field:?}") };
                let number = value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16));
                let placed = number.ok().and_then(|number| deposit(&mut encoding.config, place.trim(), number));
                placed.ok_or_else(|| Error::new(format!("its field {field:?} cannot be {value:?}")))?;
            }
        }
        Ok(encoding)
    }
}

/// Spreads `value` over the bits of a `place` such as `config:0-7,32-35`, if it fits.
fn deposit(config: &mut [u64; 3], place: &str, mut value: u64) -> Option<()> {
    let (word, ranges) = place.split_once(':')?;
    let word = &mut config[["config", "config1", "config2"].iter().position(|known| *known == word)?];
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for bit in first.parse().ok()?..=last.parse::<u32>().ok()?.min(u64::BITS - 1) {
            *word = *word & !(1 << bit) | (value & 1) << bit;
            value >>= 1;
        }
    }
    (value == 0).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_have_the_kernels_numbers() {
        let numbers = |name| encode(name).map(|encoding| (encoding.kind, encoding.config[0])).unwrap();
        assert_eq!(numbers("instructions"), (0, 1));
        assert_eq!(numbers("task-clock"), (1, 1));
        assert_eq!(numbers("L1-dcache-stores"), (3, 0x100));
        assert_eq!(numbers("LLC-load-misses"), (3, 0x1_0002));
        assert_eq!(numbers("r01c2"), (4, 0x1c2));
    }

    #[test]
    fn terms_go_where_the_unit_says() {
        let units = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("type", "4\n"),
            ("format/event", "config:0-7,32-35\n"),
            ("format/umask", "config:8-15\n"),
            ("format/edge", "config:18\n"),
            ("format/ldlat", "config1:0-15\n"),
            ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n"),
        ] {
            let path = units.path().join("cpu").join(file);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        let unit = Unit::open(units.path(), "cpu").unwrap();
        assert_eq!(unit.encode("event=0x1a3,umask=4,edge").unwrap(), Encoding::new(4, 0x1_0004_04a3));
        assert_eq!(unit.encode("mem-loads,ldlat=4").unwrap().config, [0x1cd, 4, 0]);
        assert_eq!(unit.encode("umask=256").unwrap_err().to_string(), "its field \"umask\" cannot be \"256\"");
        assert_eq!(unit.encode("mask=1").unwrap_err().to_string(), "its unit has no event or field \"mask\"");
    }
}
