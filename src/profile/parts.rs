//! Joins the ranks' profiles through the file system, when an error or a signal rules out MPI.
//!
//! Each rank writes its own into a folder beside the file. The lowest that has yet to be joined joins all that are there.
//! The others stay until it has, since a launcher kills a job as soon as one rank is gone.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::format::Profile;
use super::job;
use crate::base::{Rank, Result};
use crate::sys::files::NewFile;

/// How long the ranks wait for one that has not come. Open MPI sends SIGKILL a second after SIGTERM.
const JOIN_TIMEOUT: Duration = Duration::from_millis(400);
/// How long a rank stays in all.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Lists the ranks that are in the file, if some are missing.
const JOINED: &str = "joined";

/// The folder of one job's parts.
pub struct Parts<'a> {
    file: &'a Path,
    folder: PathBuf,
    ranks: usize,
}

impl<'a> Parts<'a> {
    pub fn new(file: &'a Path, id: &str, ranks: usize) -> Self {
        let mut folder = file.as_os_str().to_owned();
        folder.push(format!(".ranks-{id}"));
        Self { file, folder: folder.into(), ranks }
    }

    pub fn remove(self) {
        _ = fs::remove_dir_all(&self.folder);
    }

    /// Adds this rank's profile, and stays until it is in the file. Returns false if the folder cannot take it.
    pub fn contribute(self, me: Rank, mine: &Profile) -> Result<bool> {
        let start = Instant::now();
        if self.joined().contains(&me.0) {
            // The program has handled a signal, and run on.
            _ = fs::remove_file(self.folder.join(JOINED));
        }
        _ = fs::create_dir(&self.folder);
        if self.put(&format!("{}.json", me.0), mine).is_err() {
            return Ok(false);
        }
        while start.elapsed() < TOTAL_TIMEOUT && self.folder.exists() {
            let joined = self.joined();
            if joined.contains(&me.0) {
                break;
            }
            let is_time = start.elapsed() > JOIN_TIMEOUT;
            let present = if is_time || me == Rank::ROOT { self.present() } else { BTreeSet::new() };
            if (is_time || present.len() == self.ranks) && present.difference(&joined).next() == Some(&me.0) {
                self.join(&present)?;
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(true)
    }

    fn put(&self, name: &str, contents: &impl serde::Serialize) -> io::Result<()> {
        let mut file = NewFile::create(&self.folder.join(name))?;
        file.write_all(&serde_json::to_vec(contents)?)?;
        file.finish_derived()
    }

    fn present(&self) -> BTreeSet<u32> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok()).collect()
    }

    fn joined(&self) -> BTreeSet<u32> {
        read(&self.folder.join(JOINED)).unwrap_or_default()
    }

    fn join(self, present: &BTreeSet<u32>) -> Result<()> {
        let parts: Vec<Profile> =
            present.iter().filter_map(|rank| read(&self.folder.join(format!("{rank}.json")))).collect();
        let count = parts.len();
        if count == 0 {
            return Ok(());
        }
        let profile = job::with_absences(job::join(parts), count, self.ranks);
        if count == self.ranks {
            return job::write(&profile, self.file).map(|()| self.remove());
        }
        let is_fuller = |written: Profile| written.id == profile.id && written.ranks.len() > profile.ranks.len();
        if !read(self.file).is_some_and(is_fuller) {
            job::write(&profile, self.file)?;
        }
        // A rank that comes late joins them all again.
        _ = self.put(JOINED, present);
        Ok(())
    }
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::format::RankProfile;

    /// The ranks and the notes of the profile after each group of ranks has come, and whether the folder is left.
    fn after(groups: &[&[u32]]) -> (Vec<u32>, Vec<String>, bool) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("p.json");
        let contribute = |rank| {
            let mine =
                Profile { id: "1".into(), ranks: vec![RankProfile { rank, ..<_>::default() }], ..<_>::default() };
            assert!(Parts::new(&file, "1", 3).contribute(Rank(rank), &mine).unwrap());
        };
        for group in groups {
            std::thread::scope(|scope| {
                for &rank in *group {
                    scope.spawn(move || contribute(rank));
                }
            });
        }
        let profile: Profile = read(&file).unwrap();
        let ranks = profile.ranks.iter().map(|rank| rank.rank).collect();
        (ranks, profile.notes, fs::read_dir(folder.path()).unwrap().count() > 1)
    }

    #[test]
    fn ranks_are_joined_whenever_they_come() {
        assert_eq!(after(&[&[2], &[0], &[1]]), (vec![0, 1, 2], Vec::new(), false));
        let (ranks, notes, is_left) = after(&[&[2], &[1]]);
        assert_eq!((ranks, is_left), (vec![1, 2], true));
        assert!(notes[0].contains("2 of 3 ranks"), "{notes:?}");
    }

    #[test]
    fn a_straggler_does_not_replace_the_whole() {
        assert_eq!(after(&[&[0], &[1], &[2], &[1]]).0, [0, 1, 2]);
    }
}
