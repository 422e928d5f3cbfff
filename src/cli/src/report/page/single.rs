//! One run's part of the page.

use maud::{Markup, html};

use super::super::advice::advise;
use super::super::figure::Figure;
use super::super::run::{Run, most, ratio};
use super::super::table::Table;
use super::super::{advice, table};
use super::timeline;
use super::widgets::{COMPUTING, Chart, Colours, ELSEWHERE, LIBRARY, WAITING, bar, legend, notes, section, table};

pub fn sections(run: &Run, colours: &Colours, top: usize) -> Markup {
    html! {
        p.about { code { (run.profile.command.join(" ")) } br; (run.machine()) }
        (summary(run))
        (advice(run))
        @if !run.loops.is_empty() {
            (time_by_loop(run, colours, top))
            (chains(run, top))
            (hindrances(run, top))
            (bandwidth(run, colours, top))
            (imbalance(run, colours, top))
        }
        (timeline::section(run, colours))
        (counters(run, top))
        (overheads(run))
    }
}

fn summary(run: &Run) -> Markup {
    let mut tiles = vec![
        ("in all", Figure::time(run.seconds)),
        ("in loops", Figure::time(run.in_loops.seconds)),
        ("of the memory floor", Figure::percent(run.of_floor())),
    ];
    if run.has_several_ranks() {
        tiles.push(("of the loops' time waiting", Figure::percent(run.in_loops.wait_share())));
    } else {
        tiles.push(("launches", Figure::count(run.in_loops.calls)));
    }
    let breakdown = run.breakdown();
    let parts = [COMPUTING, WAITING, LIBRARY, ELSEWHERE].into_iter().zip(breakdown.parts());
    let parts: Vec<_> = parts.filter(|(_, (_, seconds))| *seconds > 0.0).collect();
    let lengths: Vec<_> = parts.iter().map(|&(colour, (_, seconds))| (colour, seconds)).collect();
    let share = |seconds| Figure::percent(ratio(seconds, breakdown.total()));
    html! {
        section {
            dl.tiles { @for (name, figure) in tiles { div { dt { (name) } dd { (figure.text) } } } }
            (bar(&lengths, None, breakdown.total()))
            (legend(parts.iter().map(|&(colour, (name, seconds))| (colour, format!("{name} {}", share(seconds))))))
            (notes(run.notes()))
        }
    }
}

fn advice(run: &Run) -> Markup {
    let advice = advise(run);
    let body = html! {
        @if advice.is_empty() { p { (advice::NONE) } }
        @for it in advice {
            div.advice {
                h3 { (it.title) }
                p {
                    (it.finding) " "
                    @for (index, words) in it.remedy.split('`').enumerate() {
                        @if index % 2 == 1 { code { (words) } } @else { (words) }
                    }
                }
            }
        }
    };
    section("Advice", "", body)
}

fn hindrances(run: &Run, top: usize) -> Markup {
    let sentences = run.hindrances(top);
    html! { @if !sentences.is_empty() { (section("Why not faster", "", notes(sentences))) } }
}

fn time_by_loop(run: &Run, colours: &Colours, top: usize) -> Markup {
    use table::{CALLS, ELEMENTS, PATH, PER_CALL, RAN, SET, SHARE, TIME};
    let longest = most(run.loops.iter().map(|it| it.work.seconds));
    let draw = |row: usize| bar(&[(&colours.of(&run.loops[row]), run.loops[row].work.seconds)], None, longest);
    let figures = Table::of_loops(run, &[TIME, SHARE, CALLS, PER_CALL, ELEMENTS, SET, RAN, PATH]);
    let hint = if run.has_several_ranks() { "A loop's time is its slowest rank's, waiting included." } else { "" };
    section("Time by loop", hint, table(&figures, top, Some(Chart { heading: "", draw: &draw })))
}

fn chains(run: &Run, top: usize) -> Markup {
    let Some(longest) = run.chains.first() else { return html! {} };
    let draw = |row: usize| bar(&[(COMPUTING, run.chains[row].work.seconds)], None, longest.work.seconds);
    let body = html! {
        (table(&Table::of_chains(run), top, Some(Chart { heading: "", draw: &draw })))
        (notes(run.chain_outlines(top)))
    };
    section(
        "Chains",
        "Loops that waited, and then ran together. Those in brackets ran as one, and share its time.",
        body,
    )
}

fn bandwidth(run: &Run, colours: &Colours, top: usize) -> Markup {
    use table::{BANDWIDTH, FLOOR, LOCALITY, MOVED, OF_FLOOR};
    let full = 1.02 * most(run.loops.iter().flat_map(|it| [it.work.bandwidth(), it.floor]).flatten());
    let draw = |row: usize| {
        let it = &run.loops[row];
        bar(&[(&colours.of(it), it.work.bandwidth().unwrap_or(0.0))], it.floor, full)
    };
    let figures = Table::of_loops(run, &[BANDWIDTH, FLOOR, OF_FLOOR, MOVED, LOCALITY]);
    let hint = "The least that a loop must move, over its time. The mark is the floor: a plain copy, timed in the same \
                run. A loop can pass it if its data stays in a cache.";
    section("Bandwidth against the floor", hint, table(&figures, top, Some(Chart { heading: "", draw: &draw })))
}

fn imbalance(run: &Run, colours: &Colours, top: usize) -> Markup {
    const HEADING: &str = "Imbalance between ranks";
    if !run.has_several_ranks() {
        return section(HEADING, "", html! { p { "There is none: the job had one rank." } });
    }
    let ranks: Vec<_> = run.in_loops.ranks.values().collect();
    let draw_rank = |row: usize| {
        let parts = [(COMPUTING, ranks[row].busy()), (WAITING, ranks[row].wait_seconds)];
        bar(&parts, Some(run.in_loops.mean_busy()), run.in_loops.seconds)
    };
    let longest = most(run.loops.iter().map(|it| it.work.busiest().1));
    let draw_loop = |row: usize| {
        let it = &run.loops[row];
        bar(&[(&colours.of(it), it.work.busiest().1)], Some(it.work.mean_busy()), 1.02 * longest)
    };
    let by_loop = Table::of_loops(run, &[table::IMBALANCE, table::BUSIEST, table::WAITING, table::HALOS]);
    let body = html! {
        (table(&Table::of_ranks(run), usize::MAX, Some(Chart { heading: "time in loops", draw: &draw_rank })))
        (legend([(COMPUTING, "computing".into()), (WAITING, "waiting".into())]))
        (table(&by_loop, top, Some(Chart { heading: "the busiest rank's computing", draw: &draw_loop })))
    };
    section(HEADING, "Imbalance is how much longer the busiest rank computes than the mean, which is marked.", body)
}

fn counters(run: &Run, top: usize) -> Markup {
    let figures = Table::of_counters(run);
    let missing = run.missing_counters();
    let has_figures = !figures.headings.is_empty();
    if !has_figures && missing.is_empty() {
        return html! {};
    }
    let body = html! {
        @if has_figures { (table(&figures, top, None)) }
        ul.hint.events { @for event in run.counted_events() { li { (event) } } }
        (notes(missing.iter().map(|reason| format!("Unavailable: {reason}"))))
    };
    let hint = if has_figures { "Sums over all launches and ranks, and the means of rates." } else { "" };
    section("Counters", hint, body)
}

fn overheads(run: &Run) -> Markup {
    let Some(longest) = run.overheads.first() else { return html! {} };
    let draw = |row: usize| bar(&[(LIBRARY, run.overheads[row].work.seconds)], None, longest.work.seconds);
    let body = table(&Table::of_overheads(run), usize::MAX, Some(Chart { heading: "", draw: &draw }));
    section("Set-up and copies", "The library's work beside loops. None of it counts in a loop's time.", body)
}
