//! The kernels that may reach a loop through a function pointer, from any file.
//!
//! The library finds a kernel by its address, and what is known of it holds at any call. So too many here cost time
//! to compile, and too few a notice; neither costs the answer.

use std::collections::BTreeMap;

use super::program::Program;
use crate::summary::{AddressTaken, OpenSite};
use crate::tree::Symbol;

/// The most calls that one kernel gets bodies for. At others it runs the call's own.
const MAX_SITES: usize = 4;

/// A function that may be the kernel of an open site.
pub struct Candidate<'a> {
    pub site: &'a OpenSite,
    pub site_file: usize,
    pub taken: &'a AddressTaken,
    /// The file that takes its address.
    pub taker: usize,
}

pub fn candidates<'a>(program: &Program<'a>) -> Vec<Candidate<'a>> {
    let files = || program.summaries.iter().enumerate();
    let sites: Vec<_> = files().flat_map(|(file, it)| it.open_sites.iter().map(move |site| (file, site))).collect();
    let mut served: BTreeMap<&Symbol, Vec<&OpenSite>> = BTreeMap::new();
    let mut all = Vec::new();
    for (taker, taken) in files().flat_map(|(file, it)| it.addresses_taken.iter().map(move |taken| (file, taken))) {
        let alike = sites.iter().filter(|(_, site)| site.signature == taken.signature);
        let is_receiver = |site: &OpenSite| taken.receivers.contains(&site.wrapper);
        let goes_no_further = alike.clone().any(|(_, site)| is_receiver(site));
        for &(site_file, site) in alike.filter(|(_, site)| !goes_no_further || is_receiver(site)) {
            let location = site.loops.first().map(|it| &it.location);
            let mut shown = program.summaries[site_file].loops.iter();
            let is_shown = shown.any(|it| it.kernel == taken.kernel && Some(&it.par_loop.location) == location);
            let earlier = served.entry(&taken.kernel).or_default();
            let is_new = !earlier.iter().any(|it| it.loops == site.loops);
            if !is_shown && is_new && earlier.len() < MAX_SITES {
                earlier.push(site);
                all.push(Candidate { site, site_file, taken, taker });
            }
        }
    }
    all
}
