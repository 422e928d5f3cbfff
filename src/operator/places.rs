//! Averaging: finds the elements that lie at one place, from the pairs that are known to.

use std::collections::BTreeMap;

use super::rows::{Mix, RowTable, Source};
use crate::base::Global;
use crate::comm::{Comm, by_rank};
use crate::forest::Blocks;

/// Collective. A row for each element of a pair, on some rank: the mean of all that pairs connect it with.
pub fn means(comm: &dyn Comm, homes: &Blocks, twins: &[[u64; 2]]) -> RowTable {
    // Sends each message to the home of the element that it starts with.
    let post = |messages: &mut dyn Iterator<Item = [u64; 2]>| -> Vec<[u64; 2]> {
        let addressed = messages.map(|message| (homes.locate(Global(message[0])).0, message));
        comm.deliver(by_rank(addressed)).into_iter().flat_map(|(_, messages)| messages).collect()
    };
    let links = post(&mut twins.iter().flat_map(|&[a, b]| [[a, b], [b, a]]));
    // A place is named after its least element, which spreads by one link in each round.
    let mut places: BTreeMap<u64, u64> = links.iter().map(|&[element, _]| (element, element)).collect();
    loop {
        let mut changes = 0;
        for [element, place] in post(&mut links.iter().map(|[element, twin]| [*twin, places[element]])) {
            if place < places[&element] {
                places.insert(element, place);
                changes += 1;
            }
        }
        if comm.sum(changes) == 0 {
            break;
        }
    }

    let mut members = post(&mut places.iter().map(|(&element, &place)| [place, element]));
    members.sort_unstable();
    let mut rows = RowTable::default();
    for place in members.chunk_by(|a, b| a[0] == b[0]) {
        let weight = 1.0 / place.len() as f64;
        for &[_, target] in place {
            place.iter().for_each(|&[_, member]| rows.terms.push(Source::Input(0), Mix::default(), member, weight));
            rows.end_row(target);
        }
    }
    rows
}
