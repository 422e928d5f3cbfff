//! A time series: ParaView's `.pvd` index, and a `.vtu` file for each step.
//!
//! The files are the only record of the steps, so a program that is restarted carries its series on. A long index has
//! blank padding before its end tags. A step's line goes there with one write, so the index is well formed at all times,
//! and is replaced only when the padding is used up or something else has changed it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::index::{self, Index, Step};
use super::xml::time_of;
use crate::base::{Error, Result, ensure};
use crate::sys::files::{self, Revision, SizeLimitAsError, Turn, cannot_write};

/// A kill does not cut a write that stays within one page.
const PAGE: u64 = 4096;

/// What a process knows of a series between its steps. It holds only while the index is as that process left it.
struct Bookmark {
    revision: Revision,
    /// The time of the last step.
    time: f64,
    /// The first number that no listed file has.
    number: u64,
    /// The blanks in the index.
    padding: Range<u64>,
}

/// A series that is about to gain a step.
pub struct Series<'a> {
    index: &'a Path,
    stem: &'a str,
    time: f64,
    /// That of the new step's file.
    number: u64,
    /// The blanks in the index, if they are known.
    padding: Range<u64>,
    _turn: Turn,
}

/// What a process remembers of one series.
#[derive(Default)]
pub struct History {
    bookmark: Option<Bookmark>,
    /// The numbers of the steps that it has dropped, whose files may be written again.
    dropped: FxHashSet<u64>,
}

impl<'a> Series<'a> {
    /// Opens the series of `index` for a step at `time`, and drops any at that time or later.
    pub fn resume(index: &'a Path, time: f64, history: &mut History) -> Result<Self> {
        let stem = index.file_stem().and_then(|stem| stem.to_str());
        let stem = stem.ok_or_else(|| Error::new(format!("{index:?} is not UTF-8, which the index needs")))?;
        ensure!(!stem.contains(char::is_control), "{index:?} has a control character, which the index cannot hold");
        ensure!(index.metadata().ok().is_none_or(|file| file.is_file()), "{index:?} is not a regular file");
        let _turn = Turn::take(index).map_err(|error| cannot_write(index, &error))?;
        let mut series = Self { index, stem, time, number: 0, padding: 0..0, _turn };
        match history.bookmark.take().filter(|mark| mark.time < time && series.revision() == Some(mark.revision)) {
            Some(Bookmark { number, padding, .. }) => {
                series.number = number;
                series.padding = padding;
            }
            None => series.drop_later_steps(&mut history.dropped)?,
        }
        while !history.dropped.remove(&series.number) && !series.is_next_file_free() {
            series.number += 1;
        }
        Ok(series)
    }

    /// Where the new step goes.
    pub fn next_file(&self) -> PathBuf {
        self.index.with_file_name(self.next_name())
    }

    pub fn append(self, history: &mut History) -> Result<()> {
        let line = index::line(self.time, &self.next_name());
        let padding = match self.write_into_padding(&line).map_err(|error| cannot_write(self.index, &error))? {
            Some(padding) => padding,
            None => self.rewrite_with(&line)?,
        };
        let bookmark = |revision| Bookmark { revision, time: self.time, number: self.number + 1, padding };
        history.bookmark = self.revision().map(bookmark);
        Ok(())
    }

    fn next_name(&self) -> String {
        format!("{}_{:06}.vtu", self.stem, self.number)
    }

    /// The number in a file's name, if that is a name of this series' in any folder.
    fn number_of(&self, file: &str) -> Option<u64> {
        let name = file.rsplit(['/', '\\']).next()?;
        let number: u32 = name.strip_prefix(self.stem)?.strip_prefix('_')?.strip_suffix(".vtu")?.parse().ok()?;
        Some(number.into())
    }

    /// Whether the next file's name is free, or taken by a step that the new one replaces. An earlier step stays even
    /// if the index has lost it.
    fn is_next_file_free(&self) -> bool {
        let file = self.next_file();
        !file.exists() || time_of(&file).is_some_and(|time| time >= self.time)
    }

    /// Whether the new step replaces a listed one. The time in the index may have been edited, so its file must agree.
    fn replaces(&self, step: &Step) -> bool {
        let is_later = |time| time >= self.time;
        step.time.is_some_and(is_later)
            && time_of(&self.index.with_file_name(&step.file)).map_or(self.number_of(&step.file).is_some(), is_later)
    }

    fn revision(&self) -> Option<Revision> {
        File::open(self.index).and_then(|file| Revision::of(&file)).ok()
    }

    /// Reads the index, which must be ours, and takes out the steps that the new one replaces.
    fn drop_later_steps(&mut self, reusable: &mut FxHashSet<u64>) -> Result<()> {
        let text = self.read()?;
        let index = self.parse(&text)?;
        let (dropped, kept): (Vec<&Step>, Vec<&Step>) = index.steps.iter().partition(|step| self.replaces(step));
        self.number = kept.iter().filter_map(|step| self.number_of(&step.file)).max().map_or(0, |last| last + 1);
        let is_reusable = |step: &&&Step| !step.file.contains(['/', '\\']) && self.has_own_file(step);
        *reusable = dropped.iter().filter(is_reusable).filter_map(|step| self.number_of(&step.file)).collect();
        // The new step may take the file of a dropped one, which the index must not name meanwhile.
        if dropped.is_empty() {
            Ok(())
        } else {
            files::replace(self.index, index.without(&dropped).concat().as_bytes())
        }
    }

    fn has_own_file(&self, step: &Step) -> bool {
        self.number_of(&step.file).is_some() && time_of(&self.index.with_file_name(&step.file)).is_some()
    }

    fn read(&self) -> Result<String> {
        match fs::read_to_string(self.index) {
            Ok(text) if text.trim().is_empty() => Ok(index::EMPTY.to_owned()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(index::EMPTY.to_owned()),
            text => text.map_err(|error| self.refusal(Error::new(error.to_string()))),
        }
    }

    fn parse<'t>(&self, text: &'t str) -> Result<Index<'t>> {
        let index = Index::parse(text).map_err(|error| self.refusal(error))?;
        if index.is_signed || index.steps.iter().any(|step| self.has_own_file(step)) {
            return Ok(index);
        }
        Err(self.refusal(Error::new("it is another program's index; move it away, or choose another name")))
    }

    fn refusal(&self, cause: Error) -> Error {
        cause.within(format_args!("cannot add a step to {:?}", self.index))
    }

    /// Writes `line` over blanks if there are enough, and returns those that are left.
    fn write_into_padding(&self, line: &str) -> io::Result<Option<Range<u64>>> {
        let len = line.len() as u64;
        let fits_page = self.padding.start % PAGE + len <= PAGE;
        let start = if fits_page { self.padding.start } else { self.padding.start.next_multiple_of(PAGE) };
        if start + len > self.padding.end {
            return Ok(None);
        }
        let _size_limit = SizeLimitAsError::new();
        let file = File::options().read(true).write(true).open(self.index)?;
        let mut blanks = vec![0; line.len()];
        file.read_exact_at(&mut blanks, start)?;
        // Other hard links keep what they had, as they do whenever a file is replaced.
        if file.metadata()?.nlink() > 1 || blanks.iter().any(|&byte| byte != b' ') {
            return Ok(None);
        }
        if let Err(error) = file.write_all_at(line.as_bytes(), start) {
            _ = files::overwrite(&file, start, &blanks);
            return Err(error);
        }
        files::sync(&file)?;
        Ok(Some(start + len..self.padding.end))
    }

    /// Replaces the index with one that has `line`, and returns the blanks in it. Those grow with it, so that all
    /// replacements together write a few times its final size.
    fn rewrite_with(&self, line: &str) -> Result<Range<u64>> {
        let text = self.read()?;
        let [head, tail] = self.parse(&text)?.without(&[]);
        let used = head.len() + line.len();
        let blanks = if used < PAGE as usize { 0 } else { used / 2 };
        files::replace(self.index, format!("{head}{line}{}{tail}", " ".repeat(blanks)).as_bytes())?;
        Ok(used as u64..(used + blanks) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::super::xml::start_of_file;
    use super::*;

    struct Folder {
        folder: tempfile::TempDir,
        index: PathBuf,
        history: History,
    }

    impl Folder {
        fn with_steps(name: &str, times: impl IntoIterator<Item = u32>) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let mut made = Self { index: folder.path().join(name), folder, history: History::default() };
            for time in times {
                made.add(time.into()).unwrap();
            }
            made
        }

        fn add(&mut self, time: f64) -> Result<()> {
            let series = Series::resume(&self.index, time, &mut self.history)?;
            fs::write(series.next_file(), start_of_file(Some(time))).unwrap();
            series.append(&mut self.history)
        }

        fn text(&self) -> String {
            fs::read_to_string(&self.index).unwrap()
        }

        /// The times in the files that the index lists.
        fn listed(&self) -> Vec<f64> {
            let time = |step: &Step| time_of(&self.index.with_file_name(&step.file)).unwrap();
            Index::parse(&self.text()).unwrap().steps.iter().map(time).collect()
        }

        /// The times in all files, by their numbers.
        fn stored(&self) -> Vec<f64> {
            let mut files: Vec<_> = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path()).collect();
            files.sort();
            files.iter().filter_map(|file| time_of(file)).collect()
        }
    }

    #[test]
    fn a_step_replaces_those_that_are_not_before_it() {
        let mut folder = Folder::with_steps("a&b.pvd", 0..4);
        folder.add(1.5).unwrap();
        assert_eq!(folder.listed(), [0.0, 1.0, 1.5]);
        assert!(folder.text().contains("file=\"a&amp;b_000002.vtu\""));
        for time in [0.0, 5.0, 10.0] {
            folder.add(time).unwrap();
        }
        assert_eq!(folder.listed(), [0.0, 5.0, 10.0]);
        assert_eq!(folder.stored(), [0.0, 5.0, 10.0, 3.0]);
    }

    #[test]
    fn a_released_index_is_carried_on() {
        let released = include_str!("../../../tests/formats/series-1.pvd");
        let mut folder = Folder::with_steps("series-1.pvd", []);
        fs::write(&folder.index, released).unwrap();
        folder.add(3.0).unwrap();
        let added = "<DataSet timestep=\"3.0\" file=\"series-1_000003.vtu\"/>\n</Collection>";
        assert_eq!(folder.text(), released.replace("</Collection>", added));
    }

    #[test]
    fn earlier_steps_survive_any_edit() {
        fn without(text: &str, part: &str) -> String {
            text.lines().filter(|line| !line.contains(part)).flat_map(|line| [line, "\n"]).collect()
        }
        type Edit = fn(&str) -> String;
        let edits: [(Edit, &[f64]); 9] = [
            (|text| format!("\u{feff}{}", text.replace('\n', "\r\n")), &[0.0, 1.0, 2.0, 3.0]),
            (|text| text.replace("\n<DataSet", "\n\t<DataSet part=\"0\"").replace('"', "'"), &[0.0, 1.0, 2.0, 3.0]),
            (|text| without(text, "<!--").replace("/>\n", "></DataSet>"), &[0.0, 1.0, 2.0, 3.0]),
            (|text| text.replace(".0\" file", "000\" file"), &[0.0, 1.0, 2.0, 3.0]),
            (|text| without(text, "000000"), &[1.0, 2.0, 3.0]),
            (|text| without(text, "000002"), &[0.0, 1.0, 3.0]),
            (|text| text.replace("<DataSet", "<!-- ").replace("/>", " -->"), &[3.0]),
            (|text| without(text, "DataSet").replace("<Collection>\n</Collection>", "<Collection />"), &[3.0]),
            (|_| String::new(), &[3.0]),
        ];
        for (edit, listed) in edits {
            let mut folder = Folder::with_steps("a.pvd", 0..3);
            fs::write(&folder.index, edit(&folder.text())).unwrap();
            folder.add(3.0).unwrap();
            assert_eq!(folder.listed(), listed, "{}", folder.text());
            assert_eq!(folder.stored(), [0.0, 1.0, 2.0, 3.0]);
        }
    }

    #[test]
    fn an_index_that_is_not_ours_stays_as_it_is() {
        let foreign = r#"<VTKFile><Collection><DataSet timestep="9" file="a_000000.vtu"/></Collection></VTKFile>"#;
        let later = index::EMPTY.replace("series 1", "series 2");
        for (text, cause) in [(foreign, "another program's"), (&index::EMPTY[..90], "XML"), (&later, "version 2")] {
            let mut folder = Folder::with_steps("a.pvd", []);
            fs::write(&folder.index, text).unwrap();
            assert!(folder.add(0.0).unwrap_err().to_string().contains(cause));
            assert_eq!(folder.text(), text);
            assert_eq!(fs::read_dir(&folder.folder).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_long_index_is_seldom_replaced() {
        let mut folder = Folder::with_steps("a.pvd", 0..100);
        let mut replaced_bytes = 0;
        for time in 100..400 {
            let before = File::open(&folder.index).unwrap();
            folder.add(time.into()).unwrap();
            let after = folder.index.metadata().unwrap();
            replaced_bytes += if before.metadata().unwrap().ino() == after.ino() { 0 } else { after.len() };
        }
        assert_eq!(folder.listed(), (0..400).map(f64::from).collect::<Vec<_>>());
        assert!(replaced_bytes < 3 * folder.text().len() as u64, "{replaced_bytes}");
    }
}
