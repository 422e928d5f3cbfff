//! What `timeline.js` draws: a lane of spans for each rank.

use std::collections::BTreeMap;

use lop2::profile::format::Record;
use maud::{Markup, html};
use serde::Serialize;

use super::super::run::{Run, most};
use super::widgets::{self, Colours, LIBRARY, OTHER_LOOPS, WAITING, legend};

/// These keep the page to a few megabytes, and quick to draw. A trace has everything.
const MOST_LANES: usize = 16;
const MOST_SPANS: usize = 60_000;

#[derive(Serialize)]
struct Timeline<'a> {
    nanoseconds: u64,
    /// Each loop and overhead: its title and its colour.
    tracks: Vec<(&'a str, String)>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    rank: u32,
    /// The track and the calls; and in nanoseconds the start, the length, the time in the calls and their waiting.
    spans: Vec<[u64; 6]>,
}

pub fn section(run: &Run, colours: &Colours) -> Markup {
    let timeline = timeline(run, colours);
    let mut keys: Vec<(&str, String)> = Vec::new();
    for ((_, colour), it) in timeline.tracks.iter().zip(&run.loops) {
        if keys.iter().all(|(known, _)| known != colour) {
            keys.push((colour, if colour == OTHER_LOOPS { "other loops".into() } else { it.kernel.name.clone() }));
        }
    }
    keys.extend(run.has_several_ranks().then(|| (WAITING, "waiting".into())));
    keys.extend((!run.overheads.is_empty()).then(|| (LIBRARY, "set-up and copies".into())));
    let body = html! {
        div.timeline data-timeline=(serde_json::to_string(&timeline).expect("its keys are strings")) {
            div.controls {
                output {}
                button data-zoom="0.25" { "Zoom in" }
                button data-zoom="4" { "Zoom out" }
                button data-zoom="Infinity" { "Whole run" }
            }
            canvas role="img" aria-label="What each rank did, over time" { "The timeline needs JavaScript." }
            div.tip hidden {}
        }
        (legend(keys))
        @if timeline.lanes.len() < run.ranks.len() {
            p.note {
                "These are " (timeline.lanes.len()) " of the " (run.ranks.len())
                " ranks, from the least to the most busy. A trace has them all."
            }
        }
    };
    let hint = "Drag to zoom in, and point for details. Where launches are too short to see, or were merged, heights are \
                shares of the time.";
    widgets::section("Timeline", hint, body)
}

fn timeline<'a>(run: &'a Run, colours: &Colours) -> Timeline<'a> {
    let loops = run.loops.iter().map(|it| ((&*it.title, colours.of(it)), &it.kernel.launches));
    let overheads = run.overheads.iter().map(|it| ((&*it.title, LIBRARY.to_owned()), &it.activity.records));
    let (tracks, records): (Vec<_>, Vec<_>) = loops.chain(overheads).unzip();
    let mut lanes: BTreeMap<u32, Vec<Vec<&Record>>> =
        shown_ranks(run).into_iter().map(|rank| (rank, vec![Vec::new(); tracks.len()])).collect();
    for (track, records) in records.iter().enumerate() {
        for record in *records {
            lanes.entry(record.rank).and_modify(|lane| lane[track].push(record));
        }
    }
    let per_span = lanes.values().flatten().map(Vec::len).sum::<usize>().div_ceil(MOST_SPANS).max(1);
    let lane = |(rank, tracks): (u32, Vec<Vec<&Record>>)| {
        let spans = (0..).zip(&tracks).flat_map(|(track, all)| all.chunks(per_span).map(move |some| span(track, some)));
        Lane { rank, spans: spans.collect() }
    };
    let end = most(records.iter().flat_map(|records| records.iter().map(|record| record.end))).max(run.seconds);
    Timeline { nanoseconds: nanoseconds(end), tracks, lanes: lanes.into_iter().map(lane).collect() }
}

/// All, or some that are spread evenly from the least busy to the busiest.
fn shown_ranks(run: &Run) -> Vec<u32> {
    let mut ranks: Vec<u32> = run.ranks.keys().copied().collect();
    if ranks.len() <= MOST_LANES {
        return ranks;
    }
    let busy = |rank: &u32| run.in_loops.ranks.get(rank).map_or(0.0, |totals| totals.busy());
    ranks.sort_by(|a, b| busy(a).total_cmp(&busy(b)));
    (0..MOST_LANES).map(|lane| ranks[lane * (ranks.len() - 1) / (MOST_LANES - 1)]).collect()
}

fn span(track: u64, records: &[&Record]) -> [u64; 6] {
    let all = || records.iter();
    let start = nanoseconds(all().map(|it| it.start).fold(f64::INFINITY, f64::min));
    let end = nanoseconds(most(all().map(|it| it.end)));
    let calls = all().map(|it| it.count).fold(0, u64::saturating_add);
    let seconds = all().map(|it| it.seconds).sum();
    let waiting = all().map(|it| it.wait_seconds.min(it.seconds)).sum();
    [track, calls, start, end - start, nanoseconds(seconds), nanoseconds(waiting)]
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

#[cfg(test)]
mod tests {
    use lop2::profile::format::RankProfile;

    use super::super::super::samples::{healthy, run};
    use super::*;

    #[test]
    fn a_large_job_is_thinned_and_keeps_its_busiest_rank_and_its_totals() {
        let mut profile = healthy();
        profile.ranks = (0..40).map(|rank| RankProfile { rank, ..<_>::default() }).collect();
        let launch = |rank, step| {
            let start = f64::from(step);
            let seconds = if rank == 7 { 0.5 } else { 0.25 };
            Record { rank, count: 1, start, end: start + seconds, seconds, ..<_>::default() }
        };
        profile.kernels[0].launches = (0..40).flat_map(|rank| (0..5000).map(move |step| launch(rank, step))).collect();
        let runs = [run(&profile)];
        let Timeline { lanes, nanoseconds, .. } = timeline(&runs[0], &Colours::new(&runs));
        assert_eq!((lanes.len(), nanoseconds), (MOST_LANES, 4_999_500_000_000));
        assert!(lanes.iter().map(|lane| lane.spans.len()).sum::<usize>() <= MOST_SPANS);
        let busiest = &lanes.iter().find(|lane| lane.rank == 7).unwrap().spans;
        assert_eq!([1, 4].map(|field| busiest.iter().map(|span| span[field]).sum::<u64>()), [5000, 2_500_000_000_000]);
    }
}
