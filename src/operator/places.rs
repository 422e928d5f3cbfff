//! Averaging: finds the elements that lie at one place, from the pairs that are known to.

use super::rows::{Mix, RowMap, RowTable, Source, Terms};
use crate::base::{Global, sorted_distinct};
use crate::comm::{Comm, by_rank};
use crate::forest::Blocks;

/// A place with more elements than this has a shared sum. Up to here each row adds them up itself, which saves a phase.
const MOST_IN_A_ROW: usize = 8;

/// An element, and another at its place.
type Link = [u64; 2];

/// Collective. Sends each link to the home of its first element, and returns those that arrive, sorted and distinct.
fn send_home(comm: &dyn Comm, homes: &Blocks, links: impl Iterator<Item = Link>) -> Vec<Link> {
    let addressed = links.map(|link| (homes.locate(Global(link[0])).0, link));
    sorted_distinct(comm.deliver(by_rank(addressed)).into_iter().flat_map(|(_, links)| links))
}

/// Each element of sorted links, with its links.
fn by_element(links: &[Link]) -> impl Iterator<Item = (u64, &[Link])> {
    links.chunk_by(|a, b| a[0] == b[0]).map(|links| (links[0][0], links))
}

/// Collective. Links, both ways round, between the least element of each place and its others.
///
/// These are the alternating large-star and small-star steps for connected components, of Kiveris and others. They keep
/// the places and add no links, and a chain takes a logarithmic number of them.
fn stars(comm: &dyn Comm, homes: &Blocks, mut pairs: Vec<Link>) -> Vec<Link> {
    loop {
        let links = send_home(comm, homes, pairs.drain(..).filter(|[a, b]| a != b).flat_map(|[a, b]| [[a, b], [b, a]]));
        let is_settled = by_element(&links).all(|(element, links)| links.len() == 1 || links[0][1] > element);
        if comm.sum((!is_settled).into()) == 0 {
            return links;
        }
        // Each element's greater neighbours go to the least that it knows.
        let moved = by_element(&links).flat_map(|(element, links)| {
            let least = links[0][1].min(element);
            links.iter().filter(move |link| link[1] > element).map(move |link| [link[1], least])
        });
        // So do its lesser ones, and it follows them.
        for (element, lesser) in by_element(&send_home(comm, homes, moved)) {
            let least = lesser[0][1];
            pairs.push([element, least]);
            pairs.extend(lesser[1..].iter().map(|link| [link[1], least]));
        }
    }
}

/// Collective. A row for each element of a pair, on some rank: the mean of all that pairs connect it with. The sums of
/// large places go into `shared`, under their least elements.
pub fn means(comm: &dyn Comm, homes: &Blocks, twins: &[Link], shared: &mut RowMap) -> RowTable {
    let links = stars(comm, homes, twins.to_vec());
    let own_twins = send_home(comm, homes, twins.iter().copied().filter(|[a, b]| a == b));
    let loners = own_twins.iter().filter(|[element, _]| links.binary_search_by_key(element, |link| link[0]).is_err());
    let centres = by_element(&links).filter(|(element, links)| links[0][1] > *element);

    let mut rows = RowTable::default();
    for (least, others) in centres.chain(loners.map(|&[element, _]| (element, &[][..]))) {
        let members = || std::iter::once(least).chain(others.iter().map(|link| link[1]));
        let count = others.len() + 1;
        let mut mean = Terms::default();
        for member in members() {
            mean.push(Source::Input(0), Mix::default(), member, 1.0 / count as f64);
        }
        if count > MOST_IN_A_ROW {
            shared.insert(least, std::mem::take(&mut mean));
            mean.push(Source::Shared, Mix::default(), least, 1.0);
        }
        for member in members() {
            rows.push(member, mean.sums());
        }
    }
    rows
}
