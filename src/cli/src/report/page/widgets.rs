//! The parts of the page: sections, tables, bars and badges. A colour is the name of a property in `style.css`.

use maud::{Markup, html};

use crate::report::compare::tag;
use crate::report::figure::{distinct, plural};
use crate::report::run::{Loop, Run, ratio};
use crate::report::table::Table;

pub const COMPUTING: &str = "--hue-0";
pub const OTHER_LOOPS: &str = "--other-loops";
pub const WAITING: &str = "--waiting";
pub const LIBRARY: &str = "--library";
pub const ELSEWHERE: &str = "--line";

const HUES: usize = 8;

/// The loops that have a hue of their own, which is the same in every run.
pub struct Colours<'a>(Vec<&'a str>);

impl<'a> Colours<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let mut loops: Vec<&Loop> = runs.iter().flat_map(|run| &run.loops).collect();
        loops.sort_by(|a, b| b.share.total_cmp(&a.share));
        let mut names = distinct(loops.iter().map(|it| &*it.kernel.name));
        names.truncate(HUES);
        Self(names)
    }

    pub fn of(&self, it: &Loop) -> String {
        self.0.iter().position(|&name| name == it.kernel.name).map_or(OTHER_LOOPS.into(), hue)
    }
}

/// That of the loop or the run with this number.
pub fn hue(index: usize) -> String {
    format!("--hue-{}", index % HUES)
}

/// The style that fills an element.
fn paint(colour: &str) -> String {
    format!("background:var({colour})")
}

/// A column of drawings, after the names.
pub struct Chart<'a> {
    pub heading: &'a str,
    pub draw: &'a dyn Fn(usize) -> Markup,
}

pub fn table(table: &Table, most_rows: usize, chart: Option<Chart>) -> Markup {
    let (shown, hidden) = table.rows.split_at(most_rows.min(table.rows.len()));
    html! {
        div.scroll tabindex="0" {
            table {
                thead {
                    tr {
                        th.name scope="col" { button { (table.subject) } }
                        @if let Some(chart) = &chart { th.chart scope="col" { (chart.heading) } }
                        @for heading in &table.headings { th scope="col" { button { (heading) } } }
                    }
                }
                tbody {
                    @for (row, (name, figures)) in shown.iter().enumerate() {
                        tr {
                            th.name scope="row" { (name) }
                            @if let Some(chart) = &chart { td.chart { ((chart.draw)(row)) } }
                            @for figure in figures { td data-value=[figure.value] { (figure.text) } }
                        }
                    }
                }
            }
        }
        @if !hidden.is_empty() { p.hint { "And " (plural(hidden.len(), "quicker one")) "." } }
    }
}

fn percent(value: f64, full: f64) -> String {
    format!("{:.2}%", 100.0 * ratio(value, full).unwrap_or(0.0).clamp(0.0, 1.0))
}

/// Coloured lengths end to end, and perhaps a mark across them, on a scale up to `full`.
pub fn bar(parts: &[(&str, f64)], mark: Option<f64>, full: f64) -> Markup {
    html! {
        div.bar {
            @for &(colour, value) in parts.iter().filter(|(_, value)| *value > 0.0) {
                span style={ "width:" (percent(value, full)) ";" (paint(colour)) } {}
            }
            @if let Some(mark) = mark { span.mark style={ "left:" (percent(mark, full)) } {} }
        }
    }
}

pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! {
        ul.legend {
            @for (colour, text) in entries { li { span.swatch style=(paint(colour)) {} (text) } }
        }
    }
}

pub fn badge(run: usize) -> Markup {
    html! { span.badge style=(paint(&hue(run))) { (tag(run)) } }
}

/// A card with a heading, and a sentence on how to read it.
pub fn section(heading: &str, hint: &str, body: Markup) -> Markup {
    html! {
        section {
            h2 { (heading) }
            @if !hint.is_empty() { p.hint { (hint) } }
            (body)
        }
    }
}

pub fn notes(notes: impl IntoIterator<Item = String>) -> Markup {
    html! { @for note in notes { p.note { (note) } } }
}
