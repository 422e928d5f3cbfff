//! The loops that a program times by itself, with `op_mpi_perf_time`.

use std::ffi::{c_char, c_int, c_void};

use rustc_hash::FxHashMap;

use crate::abi::types::{idx_g_t, op_dat_core};
use crate::abi::views::Pinned;
use crate::base::{Error, Result, limits};
use crate::events::Timing;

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
    name: String,
    view: Pinned<op_mpi_kernel>,
    dats: Vec<(String, Pinned<op_dat_mpi_comm_info_core>)>,
    /// What the view's `comm_info` points at.
    handles: Vec<*mut op_dat_mpi_comm_info_core>,
}

#[derive(Default)]
pub struct HandTimed {
    loops: Vec<HandLoop>,
    by_name: FxHashMap<String, usize>,
    by_handle: FxHashMap<*mut c_void, usize>,
}

impl HandTimed {
    fn place_of(&mut self, name: &str) -> usize {
        if let Some(&place) = self.by_name.get(name) {
            return place;
        }
        if self.loops.len() >= limits::TIMED_NAMES && name != limits::OTHERS {
            return self.place_of(limits::OTHERS);
        }
        // SAFETY: the structure has only numbers and pointers.
        let mut view = unsafe { Pinned::<op_mpi_kernel>::zeroed() };
        view.get().name = shorten(name);
        self.by_name.insert(name.to_owned(), self.loops.len());
        self.by_handle.insert(view.as_ptr().cast(), self.loops.len());
        self.loops.push(HandLoop { name: name.to_owned(), view, dats: Vec::new(), handles: Vec::new() });
        self.loops.len() - 1
    }

    /// Counts a call, and returns the loop's handle.
    pub fn add_call(&mut self, name: &str, seconds: f64) -> *mut c_void {
        let place = self.place_of(name);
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

    pub fn timings(&mut self) -> impl Iterator<Item = Timing> {
        self.loops.iter_mut().map(|HandLoop { name, view, dats, .. }| Timing {
            name: name.clone(),
            count: view.get().count as u64,
            seconds: vec![view.get().time],
            halos: dats
                .iter_mut()
                .map(|(dat, sent)| (dat.clone(), sent.get().count as u64, sent.get().bytes as u64))
                .collect(),
            ..Timing::default()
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
            let len = self.dats.len() as c_int;
            (view.comm_info, view.num_indices, view.cap) = (self.handles.as_mut_ptr(), len, len);
            self.dats.len() - 1
        });
        let sent = self.dats[place].1.get();
        (sent.name, sent.size, sent.index) = (shorten(name), dat.size, dat.index);
        (sent.count, sent.bytes) = (sent.count.saturating_add(messages as c_int), sent.bytes + bytes as idx_g_t);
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
