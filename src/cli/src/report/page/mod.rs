//! The report as one HTML page. Its templates escape all text, and its policy forbids the browser any request.

mod colours;
mod side_by_side;
mod single;
mod timeline;
mod widgets;

use maud::{DOCTYPE, PreEscaped, html};

use super::figure::listed;
use super::run::Run;
use colours::Colours;
use widgets::badge;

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
                    @if are_several { (side_by_side::article(runs, top)) }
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
