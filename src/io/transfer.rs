//! Moving the ranks' blocks of bytes, which follow one another, to and from one file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::root::on_root;
use crate::base::{Error, Global, Rank, Result};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::layout;
use crate::sys::files::{self, Revision};

/// What the root holds of another rank's block at a time.
pub const PIECE_BYTES: usize = 4 << 20;
/// No machine has larger pages. An NFS client writes whole pages, so two machines must not write to one.
const PAGE: u64 = 64 << 10;

/// Collective. Has the root `take` all ranks' bytes in order, with their offsets, at most `piece` of them at a time.
/// After a failure it still receives the rest, so that no rank is left waiting.
pub fn funnel(
    comm: &dyn Comm,
    mine: &[u8],
    piece: usize,
    mut take: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let blocks = Blocks::new(comm, mine.len());
    if !comm.is_root() {
        // Sending only when asked keeps a crowd of ranks from filling the root's memory with early messages.
        comm.swap(&[], &mut [(Rank::ROOT, &mut [0])]);
        for piece in mine.chunks(piece) {
            comm.swap(&[(Rank::ROOT, piece)], &mut []);
        }
        return comm.agree(Ok(()));
    }
    let mut taken = layout::blocks(0..mine.len(), piece).try_for_each(|part| take(part.start as u64, &mine[part]));
    let mut received = Vec::new();
    for rank in comm.ranks().skip(1) {
        comm.swap(&[(rank, &[0])], &mut []);
        for part in layout::blocks(0..blocks.of(rank).count(), piece) {
            received.resize(part.len(), 0);
            comm.swap(&[], &mut [(rank, &mut received)]);
            taken = taken.and_then(|()| take(blocks.of(rank).start + part.start as u64, &received));
        }
    }
    comm.agree(taken)
}

/// Collective. The reverse: the root has `give` fill each rank's `out`, whose first byte has the offset `start`.
pub fn deal(
    comm: &dyn Comm,
    start: u64,
    out: &mut [u8],
    piece: usize,
    mut give: impl FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let requests = comm.gather(&[start, out.len() as u64]);
    if !comm.is_root() {
        for piece in out.chunks_mut(piece) {
            comm.swap(&[], &mut [(Rank::ROOT, piece)]);
        }
        return comm.agree(Ok(()));
    }
    let mut given = layout::blocks(0..out.len(), piece).try_for_each(|it| give(start + it.start as u64, &mut out[it]));
    let mut sent = Vec::new();
    for (rank, request) in requests.into_iter().skip(1) {
        for part in layout::blocks(0..request[1] as usize, piece) {
            sent.resize(part.len(), 0);
            given = given.and_then(|()| give(request[0] + part.start as u64, &mut sent));
            comm.swap(&[(rank, &sent)], &mut []);
        }
    }
    comm.agree(given)
}

/// Collective. A handle on every rank to the file that the root has open as `held`, if `path` leads all of them to it.
/// It may not: NFS clients remember what a name stood for, and some disks belong to one machine.
pub fn open_on_all(comm: &dyn Comm, held: Option<&File>, path: &Path, to_write: bool) -> Result<Option<File>> {
    let open = || File::options().read(!to_write).write(to_write).open(path).ok();
    let mut opened = None;
    let roots = on_root(comm, || {
        let is_held = |file: &File| Some(files::is_same_file(&file.metadata().ok()?, &held?.metadata().ok()?));
        opened = open().filter(|file| is_held(file) == Some(true));
        Ok(opened.as_ref().and_then(|file| Revision::of(file).ok()))
    })?;
    let Some(roots) = roots else { return Ok(None) };
    let opened = opened.or_else(|| open().filter(|file| Revision::of(file).ok() == Some(roots)));
    let missing = comm.sum(usize::from(opened.is_none()));
    Ok(opened.filter(|_| missing == 0))
}

/// Collective. Writes all ranks' bytes from `offset` on, to the file at `path` that the root has open as `held`. Other
/// ranks then `settle` theirs, which the root cannot do for them.
pub fn write_blocks(
    comm: &dyn Comm,
    held: Option<&File>,
    path: &Path,
    offset: u64,
    mine: &[u8],
    settle: fn(&File) -> io::Result<()>,
) -> Result<()> {
    let blocks = Blocks::new(comm, mine.len());
    let pages = Pages { blocks: &blocks, offset };
    let is_spread = comm.ranks().skip(1).any(|rank| !pages.kept_by(rank).is_empty());
    let Some(file) = (if is_spread { open_on_all(comm, held, path, true)? } else { None }) else {
        let write = |at, bytes: &[u8]| held.expect("the root has the file").write_all_at(bytes, offset + at);
        return funnel(comm, mine, PIECE_BYTES, |at, bytes| write(at, bytes).map_err(system_error));
    };
    let start = blocks.mine().start;
    let kept = pages.kept_by(comm.rank());
    let (head, rest) = mine.split_at((kept.start - start) as usize);
    let (middle, tail) = rest.split_at(kept.clone().count());
    let send = |at: u64, bytes: &[u8]| {
        let lists = Vec::from_iter((!bytes.is_empty()).then(|| (pages.writer(at), bytes)));
        comm.exchange(&lists)
    };
    let heads = send(start, head);
    let tails = send(kept.end, tail);
    let write = || {
        file.write_all_at(middle, offset + kept.start)?;
        for (rank, bytes) in &heads {
            file.write_all_at(bytes, offset + blocks.of(*rank).start)?;
        }
        for (rank, bytes) in &tails {
            file.write_all_at(bytes, offset + pages.kept_by(*rank).end)?;
        }
        if comm.is_root() { Ok(()) } else { settle(&file) }
    };
    comm.agree(write().map_err(system_error))
}

/// Which rank writes which page of the ranks' blocks. Positions count from the first block's start.
struct Pages<'a> {
    blocks: &'a Blocks,
    /// Where that is in the file.
    offset: u64,
}

impl Pages<'_> {
    /// The rank that has the first byte of the page of `at`. The first and last pages are the root's, as it writes what
    /// lies beside the blocks.
    fn writer(&self, at: u64) -> Rank {
        let page = self.page_start(at);
        if page == 0 || page == self.last_page() { Rank::ROOT } else { self.blocks.locate(Global(page)).0 }
    }

    /// The part of its block that a rank writes itself. What comes before that lies in one page, as does what follows.
    fn kept_by(&self, rank: Rank) -> Range<u64> {
        let block = self.blocks.of(rank);
        if rank == Rank::ROOT {
            return block;
        }
        let first_page = (self.offset + block.start.max(1)).next_multiple_of(PAGE) - self.offset;
        let start = first_page.min(block.end);
        start..self.last_page().clamp(start, block.end)
    }

    fn page_start(&self, at: u64) -> u64 {
        at.saturating_sub((self.offset + at) % PAGE)
    }

    fn last_page(&self) -> u64 {
        self.page_start(self.blocks.total())
    }
}

pub fn system_error(error: io::Error) -> Error {
    let is_absent = error.kind() == io::ErrorKind::NotFound;
    Error::new(if is_absent { "the file does not exist".into() } else { error.to_string() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::comm::ThreadComm;

    fn length() -> impl Strategy<Value = usize> {
        prop_oneof![Just(0), Just(PAGE as usize), 1..100usize, 1..3 * PAGE as usize]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(48))]

        #[test]
        fn blocks_arrive_and_no_page_has_two_writers(
            lens in prop::collection::vec(length(), 1..6),
            offset in length(),
            is_name_stale: bool,
        ) {
            let all: Vec<u8> = (0..lens.iter().sum()).map(|at: usize| (at % 251) as u8 + 1).collect();
            let [named, other] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
            let dealt = ThreadComm::run(lens.len(), |comm| {
                let blocks = Blocks::new(&*comm, lens[comm.rank().index()]);
                let mine = &all[blocks.mine().start as usize..][..blocks.owned()];
                let path = if is_name_stale && comm.rank().0 == 1 { other.path() } else { named.path() };
                write_blocks(&*comm, comm.is_root().then(|| named.as_file()), path, offset as u64, mine, files::flush).unwrap();

                let pages = Pages { blocks: &blocks, offset: offset as u64 };
                let kept = pages.kept_by(comm.rank());
                for at in blocks.mine().step_by(97).filter(|_| !comm.is_root()) {
                    let sent_with = if at < kept.start { blocks.mine().start } else { kept.end };
                    let writer = if kept.contains(&at) { comm.rank() } else { pages.writer(sent_with) };
                    assert_eq!(writer, pages.writer(at));
                }
                let mut out = vec![0; mine.len()];
                let read = |at, out: &mut [u8]| named.as_file().read_exact_at(out, at).map_err(system_error);
                deal(&*comm, offset as u64 + blocks.mine().start, &mut out, 5000, read).map(|()| out).unwrap()
            });
            prop_assert!(dealt.concat() == all);
            let written = std::fs::read(named.path()).unwrap();
            prop_assert!(all.is_empty() || written == [vec![0; offset], all].concat());
            prop_assert_eq!(other.as_file().metadata().unwrap().len(), 0);
        }
    }
}
