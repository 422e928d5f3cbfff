//! The C form of `lop2.h`'s checkpoints.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;

use super::boundary::{self, array, at_least, between, collectively, output, path, text, with_whole_mesh};
use super::core::types::op_dat;
use super::library::Library;
use crate::base::{Error, Result, TypeName, ensure, limits};
use crate::io::checkpoint;
use crate::mesh::layout;
use crate::runtime::{State, Variable};

/// In the place of a count of dats, this stands for all that exist.
pub const LOP2_ALL_DATS: c_int = -1;

/// A variable of the program's, or a small array, that has the same value on all ranks.
#[repr(C)]
pub struct lop2_scalar {
    /// Any text, which no other scalar of the call has.
    pub name: *const c_char,
    /// How many values there are.
    pub dim: c_int,
    /// Their type, as for a dat.
    pub r#type: *const c_char,
    /// The size of one.
    pub size: c_int,
    /// Where they are.
    pub data: *mut c_void,
}

impl lop2_scalar {
    /// # Safety
    /// The fields are as their comments say, or NULL.
    unsafe fn copy(&self, position: usize) -> Result<Variable> {
        ensure!(!self.name.is_null(), "the name of scalar {position} is NULL");
        // SAFETY: the caller vouches for the strings.
        let (name, type_text) = unsafe { (boundary::name(self.name)?, text(self.r#type)) };
        let copy = || {
            ensure!(!self.r#type.is_null(), "its type is NULL");
            let (dim, size) = (between(1, limits::DIM, self.dim, "its dim")?, at_least(1, self.size, "its size")?);
            limits::check_name("its type", &type_text)?;
            limits::at_most(limits::ROW_BYTES, layout::extent(dim, size), "its size in bytes")?;
            // SAFETY: the caller vouches for the values.
            let bytes = unsafe { array(self.data.cast::<u8>(), dim, size, "its data") }?;
            Ok(Variable::new(&name, dim, TypeName::parse(&type_text).name, bytes.to_vec()))
        };
        copy().map_err(|error: Error| error.within(format_args!("scalar {name:?}")))
    }
}

/// Checks the arguments that saving and loading share.
///
/// # Safety
/// `file` is a string, the arrays have the given lengths, and the scalars are sound. Any may be NULL.
unsafe fn decode<'a>(
    library: &mut Library,
    file: *const c_char,
    (ndats, dats): (c_int, *const op_dat),
    (nscalars, scalars): (c_int, *const lop2_scalar),
) -> Result<(&'a Path, &'a [lop2_scalar], State)> {
    let mut ids = |handles: &[op_dat]| handles.iter().map(|&dat| library.named_dat(dat)).collect::<Result<Vec<_>>>();
    // SAFETY: the caller vouches for all of these.
    let (file, listed, scalars, variables) = unsafe {
        let listed = if ndats == LOP2_ALL_DATS {
            None
        } else {
            Some(ids(array(dats, at_least(0, ndats, "the count of dats")?, 1, "the list of dats")?)?)
        };
        let scalars = array(scalars, at_least(0, nscalars, "the count of scalars")?, 1, "the list of scalars")?;
        let variables = scalars.iter().enumerate().map(|(position, scalar)| scalar.copy(position));
        (path(file)?, listed, scalars, variables.collect::<Result<_>>()?)
    };
    let all = library.dat_handles().into_iter().map(|dat| library.named_dat(dat)).collect::<Result<Vec<_>>>()?;
    Ok((file, scalars, State::new(library.runtime.mesh(), &all, listed.as_ref().unwrap_or(&all), variables)?))
}

/// Collective. Writes the dats, and rank 0's values of the scalars, to an HDF5 file. That replaces any old one only when
/// it is complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_save(
    file: *const c_char,
    ndats: c_int,
    dats: *const op_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    with_whole_mesh("lop2_checkpoint_save", |library| {
        // SAFETY: the program passes a string, and arrays of these lengths.
        let decoded = unsafe { decode(library, file, (ndats, dats), (nscalars, scalars)) };
        let (file, _, state) = library.runtime.comm().agree(decoded)?;
        library.runtime.save_checkpoint(file, state)
    });
}

/// Collective. Fills the dats and scalars from a checkpoint, which may have more and be from any number of ranks. A file
/// that is missing, damaged, or for another mesh stops the program.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_load(
    file: *const c_char,
    ndats: c_int,
    dats: *const op_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    with_whole_mesh("lop2_checkpoint_load", |library| {
        // SAFETY: the program passes a string, and arrays of these lengths.
        let decoded = unsafe { decode(library, file, (ndats, dats), (nscalars, scalars)) };
        let (file, scalars, mut state) = library.runtime.comm().agree(decoded)?;
        library.runtime.load_checkpoint(file, &mut state)?;
        for (scalar, Variable { bytes, .. }) in scalars.iter().zip(&state.variables) {
            // SAFETY: these bytes have the size of the program's variable.
            unsafe { output(scalar.data.cast(), bytes.len()) }?.copy_from_slice(bytes);
        }
        Ok(())
    });
}

/// Collective. Whether there is a file of this name, sound or not. All ranks get the same answer. Without HDF5 it stops
/// the program, as saving and loading would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_exists(file: *const c_char) -> bool {
    collectively("lop2_checkpoint_exists", |library| {
        let comm = library.runtime.comm();
        // SAFETY: the program passes a string.
        checkpoint::exists(comm, comm.agree(unsafe { path(file) })?)
    })
}
