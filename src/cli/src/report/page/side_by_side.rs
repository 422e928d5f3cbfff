//! The part of the page that compares runs.

use maud::{Markup, html};

use super::super::compare::Comparison;
use super::super::figure::Figure;
use super::super::run::{Run, most};
use super::colours;
use super::widgets::{Chart, badge, bar, notes, section, table};

pub fn article(runs: &[Run], top: usize) -> Markup {
    let comparison = Comparison::new(runs);
    let counters = comparison.counters();
    html! {
        article #side-by-side {
            h1 { "Side by side" }
            @for verdict in comparison.verdicts() { p.about { (verdict) } }
            div.cards { @for (index, run) in runs.iter().enumerate() { (card(index, run)) } }
            (times(&comparison, runs.len(), top))
            @if !counters.headings.is_empty() {
                (section("Counters", "For each element, and the means of rates.", table(&counters, top, None)))
            }
        }
    }
}

fn card(index: usize, run: &Run) -> Markup {
    html! {
        section {
            h2 { (badge(index)) (run.label) }
            p.hint { (run.machine()) }
            dl.tiles {
                div { dt { "in all" } dd { (Figure::time(run.seconds).text) } }
                div { dt { "in loops" } dd { (Figure::time(run.in_loops.seconds).text) } }
                div { dt { "of the floor" } dd { (Figure::percent(run.of_floor()).text) } }
            }
        }
    }
}

fn times(comparison: &Comparison, runs: usize, top: usize) -> Markup {
    let longest = most(comparison.rows.iter().flat_map(|row| (0..runs).filter_map(|run| row.seconds_per_call(run))));
    let draw = |row: usize| {
        html! {
            @for run in 0..runs {
                @let seconds = comparison.rows[row].seconds_per_call(run).unwrap_or(0.0);
                (bar(&[(&colours::hue(run), seconds)], None, longest))
            }
        }
    };
    let body = html! {
        (table(&comparison.times(), top, Some(Chart { heading: "time per call", draw: &draw })))
        (notes(comparison.note()))
    };
    section("Loop by loop", "Speed-ups are of one call, against A, so the runs need not be equally long.", body)
}
