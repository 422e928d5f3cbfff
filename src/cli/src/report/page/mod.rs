//! The report as one HTML page. Its templates escape all text, and its policy forbids the browser any request.

mod single;
mod timeline;
mod widgets;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::compare::Comparison;
use super::figure::{Figure, listed};
use super::run::{Run, most};
use widgets::{Chart, Colours, badge, bar, notes, section, table};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Shows at most `top` loops in each table.
pub fn page(runs: &[Run], top: usize) -> String {
    let colours = Colours::new(runs);
    let are_several = runs.len() > 1;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (listed(runs.iter().map(|run| &run.label))) " - lop2 report" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    strong { "lop2 report" }
                    @if are_several {
                        a href="#side-by-side" { "Side by side" }
                        @for (index, run) in runs.iter().enumerate() {
                            a href={ "#run-" (index) } { (badge(index)) (run.label) }
                        }
                    }
                }
                main {
                    @if are_several { (article(runs, top)) }
                    @for (index, run) in runs.iter().enumerate() {
                        article id={ "run-" (index) } {
                            h1 { @if are_several { (badge(index)) } (run.label) }
                            (single::sections(run, &colours, top))
                        }
                    }
                }
                script type="module" { (PreEscaped(include_str!("sort.js"))) }
                script type="module" { (PreEscaped(include_str!("timeline.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn article(runs: &[Run], top: usize) -> Markup {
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
                (bar(&[(&widgets::hue(run), seconds)], None, longest))
            }
        }
    };
    let body = html! {
        (table(&comparison.times(), top, Some(Chart { heading: "time per call", draw: &draw })))
        (notes(comparison.note()))
    };
    section("Loop by loop", "Speed-ups are of one call, against A, so the runs need not be equally long.", body)
}
