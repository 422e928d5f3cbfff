//! A time series: ParaView's `.pvd` index, and a `.vtu` file for each step.
//!
//! The index is the only record of the steps, so a program that is restarted carries its series on.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::xml::escaped;
use crate::base::{Error, Result, ensure};
use crate::sys::files;

const HEAD: &str =
    "<?xml version=\"1.0\"?>\n<!-- lop2 series 1 -->\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
const TAIL: &str = "</Collection>\n</VTKFile>\n";
const STEP: &str = "<DataSet timestep=\"";

/// A series that is about to gain a step.
pub struct Series<'a> {
    index: &'a Path,
    stem: &'a str,
    /// The times of the steps before that one.
    times: Vec<f64>,
}

impl<'a> Series<'a> {
    /// Opens the series of `index` for a step at `time`, and forgets any at that time or later.
    pub fn resume(index: &'a Path, time: f64) -> Result<Self> {
        let stem = index.file_stem().and_then(|stem| stem.to_str());
        let stem = stem.ok_or_else(|| Error::new(format!("{index:?} is not UTF-8, which the index needs")))?;
        ensure!(!stem.contains(char::is_control), "{index:?} has a control character, which the index cannot hold");
        ensure!(index.metadata().ok().is_none_or(|file| file.is_file()), "{index:?} is not a regular file");
        let known = match fs::read(index) {
            Ok(bytes) => Self::times_in(&String::from_utf8_lossy(&bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(Error::new(format!("cannot read {index:?}: {error}"))),
        };
        let series = Self { index, stem, times: known.iter().copied().take_while(|&known| known < time).collect() };
        // The new step takes the file of a forgotten one, which the index must not name meanwhile.
        if series.times.len() < known.len() {
            series.save()?;
        }
        Ok(series)
    }

    /// The times in the text of an index. Another program's has none.
    pub fn times_in(text: &str) -> Vec<f64> {
        let time = |line: &str| line.strip_prefix(STEP)?.split('"').next()?.parse().ok();
        text.strip_prefix(HEAD).unwrap_or_default().lines().map_while(time).collect()
    }

    /// Where the new step goes.
    pub fn next_file(&self) -> PathBuf {
        self.index.with_file_name(self.file_name(self.times.len()))
    }

    /// Lists the new step, once its file is whole.
    pub fn append(mut self, time: f64) -> Result<()> {
        self.times.push(time);
        self.save()
    }

    fn file_name(&self, step: usize) -> String {
        format!("{}_{step:06}.vtu", self.stem)
    }

    fn save(&self) -> Result<()> {
        let line = |(step, time)| format!("{STEP}{time:?}\" file=\"{}\"/>\n", escaped(&self.file_name(step)));
        let steps: String = self.times.iter().enumerate().map(line).collect();
        files::replace(self.index, format!("{HEAD}{steps}{TAIL}").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_replaces_those_that_are_not_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let index = folder.path().join("a&b.pvd");
        fs::write(&index, include_str!("../../../tests/formats/series-1.pvd")).unwrap();
        for (time, file) in [(3.0, "a&b_000003.vtu"), (0.5, "a&b_000001.vtu"), (0.75, "a&b_000002.vtu")] {
            let series = Series::resume(&index, time).unwrap();
            assert_eq!(series.next_file(), folder.path().join(file));
            series.append(time).unwrap();
        }
        let text = fs::read_to_string(&index).unwrap();
        assert_eq!(Series::times_in(&text), [1e-7, 0.5, 0.75]);
        assert!(text.contains("file=\"a&amp;b_000002.vtu\""));
    }
}
