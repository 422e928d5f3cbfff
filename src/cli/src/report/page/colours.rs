//! Which colour stands for what. Each is the name of a property in `style.css`.

use super::super::run::{Loop, Run};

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
        let mut names = Vec::new();
        for name in loops.iter().map(|it| &*it.kernel.name) {
            if names.len() < HUES && !names.contains(&name) {
                names.push(name);
            }
        }
        Self(names)
    }

    pub fn of(&self, it: &Loop) -> String {
        self.0.iter().position(|&name| name == it.kernel.name).map_or(OTHER_LOOPS.into(), hue)
    }
}

fn hue(index: usize) -> String {
    format!("--hue-{}", index % HUES)
}

pub fn of_run(run: usize) -> String {
    hue(run)
}

/// The style that fills an element.
pub fn paint(colour: &str) -> String {
    format!("background:var({colour})")
}
