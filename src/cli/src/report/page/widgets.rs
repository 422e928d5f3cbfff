//! The parts of the page: sections, tables, bars and badges.

use maud::{Markup, html};

use super::super::compare::tag;
use super::super::figure::plural;
use super::super::run::ratio;
use super::super::table::Table;
use super::colours::{hue, paint};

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
