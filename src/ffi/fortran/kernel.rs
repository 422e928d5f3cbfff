//! Runs a Fortran kernel as its compiler made it: element by element, with every argument by reference.

use std::ffi::{c_int, c_void};

use lop2_loop_abi::{Binding, lop2_body};

use crate::abi::types::OP_ARG_IDX;
use crate::base::limits;
use crate::mesh::layout;

/// A kernel, whatever it takes.
pub type Subroutine = unsafe extern "C" fn();

/// What a body's closure points at: two words.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Closure {
    pub kernel: Subroutine,
    /// What it counts an index from: 1 in Fortran, and 0 once it is converted.
    pub first_index: isize,
}

/// The most arguments that [`body`] has a body for.
pub const MOST_ARGUMENTS: usize = limits::FORTRAN_ARGUMENTS;

/// Hands `call` the references for each element in turn. An inactive argument is NULL.
///
/// # Safety
/// There are `N` bindings, whose maps have rows for the elements.
#[inline(always)]
unsafe fn sweep<const N: usize>(
    args: *const Binding,
    elements: std::ops::Range<c_int>,
    first_index: c_int,
    call: impl Fn([*mut c_void; N]),
) {
    // SAFETY: the caller vouches for the bindings.
    let args = unsafe { *args.cast::<[Binding; N]>() };
    let mut indices = [0; N];
    for element in elements {
        let mut references = [std::ptr::null_mut(); N];
        for ((arg, index), reference) in args.iter().zip(&mut indices).zip(&mut references) {
            let entry =
                (arg.map as *const c_int).wrapping_add(layout::row_start(element as usize, arg.map_dim as usize));
            // SAFETY: the caller vouches for the map.
            let row = if arg.map == 0 { element } else { unsafe { *entry } };
            *reference = if arg.kind == OP_ARG_IDX {
                let numbers = arg.data as *const c_int;
                // SAFETY: the caller vouches that an index's table, if it has one, has a number for each row.
                let number = if numbers.is_null() { row } else { unsafe { *numbers.add(row as usize) } };
                *index = number + first_index;
                std::ptr::from_mut(index).cast()
            } else {
                (arg.data as *mut u8).wrapping_add(layout::row_start(row as usize, arg.row_bytes as usize)).cast()
            };
        }
        call(references);
    }
}

/// Makes a body for each count. Every step brings a new `reference`, which hygiene keeps apart from the earlier ones.
macro_rules! bodies {
    ([$($made:tt)*] [$($reference:ident)*]) => { [$($made)*] };
    ([$($made:tt)*] [$($reference:ident)*] $count:literal $($later:literal)*) => {
        bodies!([$($made)* bodies!(@body $count $($reference)*),] [$($reference)* reference] $($later)*)
    };
    (@body $count:literal $($reference:ident)*) => {{
        unsafe extern "C" fn body(closure: *const c_void, args: *const Binding, begin: c_int, end: c_int) {
            type Typed = unsafe extern "C" fn($($reference: *mut c_void),*);
            // SAFETY: the closure is a `Closure`, whose kernel takes a reference for each binding.
            unsafe {
                let Closure { kernel, first_index } = &*closure.cast();
                let kernel = *std::ptr::from_ref(kernel).cast::<Typed>();
                sweep::<$count>(args, begin..end, *first_index as c_int, |[$($reference),*]| kernel($($reference),*));
            }
        }
        Some(body)
    }};
}

static BODIES: [lop2_body; MOST_ARGUMENTS + 1] = bodies!([] []
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
    39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64
);

/// The body for a kernel with `count` arguments. Its closure points at a [`Closure`].
pub fn body(count: usize) -> lop2_body {
    *BODIES.get(count)?
}
