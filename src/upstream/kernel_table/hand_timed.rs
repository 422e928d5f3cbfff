//! The loops that a program times by itself, with `op_mpi_perf_time`.

use std::ffi::{c_char, c_int, c_void};

use rustc_hash::FxHashMap;

use crate::abi::types::{idx_g_t, op_dat_core};
use crate::abi::views::Pinned;
use crate::base::{Error, Result, limits};
use crate::events::{HaloTraffic, NameId, Report, Timing};

type ShortName = [c_char; 20];

/// As in `op_mpi_core.h`.
#[repr(C)]
struct op_dat_mpi_comm_info_core {
    name: ShortName,
    size: c_int,
    index: c_int,
    count: c_int,
    bytes: idx_g_t,
}

/// As in `op_mpi_core.h`.
#[repr(C)]
struct op_mpi_kernel {
    name: ShortName,
    time: f64,
    count: c_int,
    num_indices: c_int,
    comm_info: *mut *mut op_dat_mpi_comm_info_core,
    cap: c_int,
}

pub struct HandLoop {
    id: NameId,
    view: Pinned<op_mpi_kernel>,
    dats: Vec<(String, Pinned<op_dat_mpi_comm_info_core>)>,
    /// What the view's `comm_info` points at.
    handles: Vec<*mut op_dat_mpi_comm_info_core>,
}

#[derive(Default)]
pub struct HandTimed {
    loops: Vec<HandLoop>,
    by_id: FxHashMap<NameId, usize>,
    by_handle: FxHashMap<*mut c_void, usize>,
}

impl HandTimed {
    /// Counts a call of the loop `name`, which has this id, and returns its handle.
    pub fn add_call(&mut self, id: NameId, name: &str, seconds: f64) -> *mut c_void {
        let place = *self.by_id.entry(id).or_insert_with(|| {
            // SAFETY: the structure has only numbers and pointers.
            let mut view = unsafe { Pinned::<op_mpi_kernel>::zeroed() };
            view.get().name = shorten(name);
            self.by_handle.insert(view.as_ptr().cast(), self.loops.len());
            self.loops.push(HandLoop { id, view, dats: Vec::new(), handles: Vec::new() });
            self.loops.len() - 1
        });
        let view = self.loops[place].view.get();
        view.count = view.count.saturating_add(1);
        view.time += seconds;
        self.loops[place].view.as_ptr().cast()
    }

    pub fn find(&mut self, handle: *mut c_void) -> Result<&mut HandLoop> {
        let place = self.by_handle.get(&handle);
        place
            .map(|&place| &mut self.loops[place])
            .ok_or_else(|| Error::new(format!("{handle:p} is not from op_mpi_perf_time")))
    }

    pub fn reports(&mut self) -> impl Iterator<Item = Report> {
        self.loops.iter_mut().map(|HandLoop { id, view, dats, .. }| {
            let halos = dats.iter_mut().map(|(dat, sent)| HaloTraffic {
                dat: dat.clone(),
                messages: sent.get().count as u64,
                bytes: sent.get().bytes as u64,
            });
            let op_mpi_kernel { count, time, .. } = *view.get();
            let timing =
                Timing { count: count as u64, seconds: vec![time], halos: halos.collect(), ..Timing::default() };
            Report { id: *id, timing, is_fallback: true }
        })
    }
}

impl HandLoop {
    /// Counts a halo exchange. Temporary dats that follow one another under one name share their totals.
    pub fn add_halo(&mut self, name: &str, dat: &op_dat_core, messages: usize, bytes: usize) {
        let name = limits::filed_under(name, self.dats.iter().map(|(known, _)| known.as_str()), limits::TIMED_DATS);
        let place = self.dats.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            // SAFETY: the structure has only numbers.
            self.dats.push((name.to_owned(), unsafe { Pinned::zeroed() }));
            self.handles = self.dats.iter().map(|(_, sent)| sent.as_ptr()).collect();
            let view = self.view.get();
            view.comm_info = self.handles.as_mut_ptr();
            view.num_indices = self.dats.len() as c_int;
            view.cap = view.num_indices;
            self.dats.len() - 1
        });
        let sent = self.dats[place].1.get();
        sent.name = shorten(name);
        sent.size = dat.size;
        sent.index = dat.index;
        sent.count = sent.count.saturating_add(messages as c_int);
        sent.bytes += bytes as idx_g_t;
    }
}

/// As much of a name as leaves a byte for its NUL.
fn shorten(name: &str) -> ShortName {
    let mut short = ShortName::default();
    for (letter, byte) in short.iter_mut().zip(name.bytes()).take(size_of::<ShortName>() - 1) {
        *letter = byte as c_char;
    }
    short
}
