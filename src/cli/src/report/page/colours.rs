//! Which colour stands for what. Each is the name of a property in `style.css`.

use super::super::figure::distinct;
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
pub fn paint(colour: &str) -> String {
    format!("background:var({colour})")
}
