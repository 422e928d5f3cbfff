//! A line on the terminal that shows how far long work has come.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(200);
const PERIOD: Duration = Duration::from_millis(100);
const BAR: usize = 30;
const ERASE: &str = "\r\x1b[K";

/// Follows one stage of work after another. The default shows nothing.
#[derive(Default)]
pub struct Progress(Option<Mutex<Line>>);

struct Line {
    stage: &'static str,
    done: usize,
    total: usize,
    due: Instant,
    is_shown: bool,
}

impl Progress {
    /// Shows on standard error, if that is a terminal, until it is dropped.
    pub fn on_terminal() -> Self {
        let can_redraw = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let line = Line { stage: "", done: 0, total: 0, due: Instant::now() + DELAY, is_shown: false };
        Self(can_redraw.then(|| Mutex::new(line)))
    }

    pub(crate) fn begin(&self, stage: &'static str, total: usize) {
        self.update(|line| *line = Line { stage, done: 0, total, ..*line });
    }

    pub(crate) fn advance(&self, more: usize) {
        self.update(|line| line.done += more);
    }

    pub(crate) fn reach(&self, done: usize) {
        self.update(|line| line.done = done);
    }

    fn update(&self, change: impl FnOnce(&mut Line)) {
        let Some(Ok(mut line)) = self.0.as_ref().map(Mutex::lock) else { return };
        change(&mut line);
        if Instant::now() >= line.due {
            let part = |whole: usize| line.done.min(line.total) * whole / line.total.max(1);
            let text = format!("{ERASE}{:<14} [{:<BAR$}] {:3}%", line.stage, "#".repeat(part(BAR)), part(100));
            _ = io::stderr().write_all(text.as_bytes());
            line.due = Instant::now() + PERIOD;
            line.is_shown = true;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.0.as_mut().is_some_and(|line| line.get_mut().is_ok_and(|line| line.is_shown)) {
            _ = io::stderr().write_all(ERASE.as_bytes());
        }
    }
}
