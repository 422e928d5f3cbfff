//! A loop's totals.

use serde::{Deserialize, Serialize};

use super::names::NameId;
use crate::base::limits;

/// One loop's totals on one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// Its calls.
    pub count: u64,
    /// All its time, for each thread that was timed apart.
    pub seconds: Vec<f64>,
    /// The part spent on halos and reductions.
    pub mpi_seconds: f64,
    /// The part spent on plans and compilation.
    pub plan_seconds: f64,
    /// The bytes that it must move: each array once, or twice if it is read and written.
    pub bytes: f64,
    /// Those bytes in whole cache lines, where a plan has estimated that; else the same.
    pub line_bytes: f64,
    /// The halos that it has sent.
    pub halos: Vec<HaloTraffic>,
}

/// What a loop has sent of one dat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HaloTraffic {
    /// The dat's name.
    pub dat: String,
    /// The messages that carried it.
    pub messages: u64,
    /// Its share of them.
    pub bytes: u64,
}

/// Totals that the program has kept of a loop which it runs itself.
#[derive(Clone, Debug)]
pub struct Report {
    /// The loop.
    pub id: NameId,
    /// Its totals.
    pub timing: Timing,
    /// Whether they count only where there are no others, as the loop may be timed in another way too.
    pub is_fallback: bool,
}

impl Timing {
    pub(super) fn add_halo(&mut self, dat: &str, messages: u64, bytes: u64) {
        let dat = limits::filed_under(dat, self.halos.iter().map(|halo| halo.dat.as_str()), limits::TIMED_DATS);
        match self.halos.iter_mut().find(|halo| halo.dat == dat) {
            Some(halo) => {
                halo.messages += messages;
                halo.bytes += bytes;
            }
            None => self.halos.push(HaloTraffic { dat: dat.to_owned(), messages, bytes }),
        }
    }

    pub(super) fn slowest_thread(&self) -> f64 {
        self.seconds.iter().copied().fold(0.0, f64::max)
    }

    /// Adds another's traffic, and joins their calls and times with `join`.
    pub(super) fn absorb(&mut self, other: &Self, join: fn(f64, f64) -> f64) {
        self.count = join(self.count as f64, other.count as f64) as u64;
        self.seconds = vec![join(self.slowest_thread(), other.slowest_thread())];
        self.mpi_seconds = join(self.mpi_seconds, other.mpi_seconds);
        self.plan_seconds = join(self.plan_seconds, other.plan_seconds);
        self.bytes += other.bytes;
        for halo in &other.halos {
            self.add_halo(&halo.dat, halo.messages, halo.bytes);
        }
    }
}
