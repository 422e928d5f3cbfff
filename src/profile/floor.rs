//! Measures how fast the memory is that a job's loops ran in.

use std::time::Instant;

use super::format::Floor;
use crate::base::Result;
use crate::comm::Comm;
use crate::device::{Device, Memory};
use crate::mesh::layout::RowsMut;
use crate::mesh::{Entries, Mesh};
use crate::sys::{HostBuffer, Pool};

/// The most is beyond any cache's share for a rank.
const LEAST_BYTES: usize = 64 << 10;
const MOST_BYTES: usize = 512 << 20;
const CACHE_LINE: usize = 64;
/// The best of these rounds counts. Each is made to last about this long.
const ROUNDS: usize = 3;
const ROUND_SECONDS: f64 = 2e-3;
const MOST_COPIES: usize = 4096;

/// Copies one half of a working set to the other so many times, and waits for that.
type CopyLoop<'a> = Box<dyn FnMut(usize) -> Result<()> + 'a>;

/// Those that a rank's loops ran on.
#[derive(Clone, Copy)]
pub enum Processors<'a> {
    Host(Option<&'a Pool>),
    Device(&'a dyn Device),
}

impl<'a> Processors<'a> {
    fn copier(self, bytes: usize) -> Result<CopyLoop<'a>> {
        let pool = match self {
            Self::Host(pool) => pool,
            Self::Device(device) => {
                let from = device.allocate(bytes, Memory::Device)?;
                let to = device.allocate(bytes, Memory::Device)?;
                return Ok(Box::new(move |copies| {
                    (0..copies).try_for_each(|_| to.queue_copy(&*from)).and_then(|()| device.synchronize())
                }));
            }
        };
        let mut from = HostBuffer::zeroed(bytes)?;
        let mut to = HostBuffer::zeroed(bytes)?;
        let mut is_new = true;
        Ok(Box::new(move |copies| {
            let threads = pool.map_or(1, Pool::threads);
            let fills = std::mem::take(&mut is_new);
            let [from, to] =
                [&mut from, &mut to].map(|it| RowsMut::new(it.values_mut(), CACHE_LINE).into_shares(threads));
            let shares = from.into_iter().zip(to).map(|((_, from), (_, to))| (from.into_values(), to.into_values()));
            let copy = |(from, to): (&mut [u8], &mut [u8])| {
                // Pages that were never written are all one page.
                if fills {
                    from.fill(1);
                }
                for _ in 0..copies {
                    std::hint::black_box(&mut *to).copy_from_slice(from);
                }
            };
            match pool {
                Some(pool) => pool.distribute(shares, copy),
                None => shares.for_each(copy),
            }
            Ok(())
        }))
    }
}

fn mesh_bytes(mesh: &Mesh) -> usize {
    let dats = mesh.set_ids().flat_map(|set| mesh.stored_on(set)).map(|dat| mesh.buffer(dat).bytes());
    let maps = mesh.maps.iter().map(|map| if let Entries::Local(table) = &map.entries { table.bytes() } else { 0 });
    dats.chain(maps).sum()
}

/// Collective. This rank's floor, if it has `processors` and the memory.
///
/// All copy as much, and count the slowest one's time, so the ranks' floors add up to what the job has really moved.
pub fn measure(comm: &dyn Comm, processors: Option<Processors<'_>>, mesh: &Mesh) -> Option<Floor> {
    let wanted = comm.reduce(processors.map_or(0, |_| mesh_bytes(mesh).clamp(LEAST_BYTES, MOST_BYTES)), usize::max);
    if wanted == 0 {
        return None;
    }
    let half = (wanted / 2).next_multiple_of(CACHE_LINE);
    let mut copier = processors.and_then(|processors| processors.copier(half).ok());
    let mut time = |copies: usize| {
        let start = Instant::now();
        copier = copier.take().and_then(|mut copy| copy(copies).ok().map(|()| copy));
        comm.reduce(start.elapsed().as_secs_f64(), f64::max)
    };
    time(1);
    let copies = ((ROUND_SECONDS / time(1)) as usize).clamp(1, MOST_COPIES);
    let seconds = (0..ROUNDS).map(|_| time(copies)).fold(f64::INFINITY, f64::min);
    let working_set_bytes = 2 * half as u64;
    copier.map(|_| Floor { bytes_per_second: working_set_bytes as f64 * copies as f64 / seconds, working_set_bytes })
}
