//! The sites that the library can tell apart. It knows only a call's line, and the last component of its file's name.

use crate::flow::Site;
use crate::waiting::Lines;

/// In order, and no two overlap.
pub struct Sites(pub Vec<Lines>);

impl Sites {
    pub fn new<'a>(sites: impl Iterator<Item = &'a Site>) -> Self {
        let mut all: Vec<Lines> = sites.map(lines).collect();
        all.sort();
        all.dedup_by(|later, earlier| {
            let overlaps = later.file == earlier.file && later.first <= earlier.last;
            if overlaps {
                earlier.last = earlier.last.max(later.last);
            }
            overlaps
        });
        Self(all)
    }

    /// Of one of the sites that these were made from.
    pub fn number(&self, site: &Site) -> usize {
        let Lines { file, first, .. } = lines(site);
        self.0.partition_point(|known| (&known.file, known.last) < (&file, first))
    }
}

fn lines(Site { location, last_line }: &Site) -> Lines {
    let file = location.file.rsplit('/').next().unwrap_or_default().to_owned();
    Lines { file, first: location.line, last: location.line.max(*last_line) }
}
