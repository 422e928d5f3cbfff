//! The C form of `lop2.h`'s checkpoints.

use std::ffi::{c_char, c_int, c_void};

use crate::abi::types::op_dat;
use crate::abi::views::Views;
use crate::abi::{Library, Text, about, array, at_least, between, collectively, output, with_whole_mesh};
use crate::base::{Result, TypeName, ensure, limits};
use crate::io::checkpoint::{self, Chosen, State, Variable};
use crate::mesh::layout;
use crate::runtime::Runtime;
use crate::store::{Store, consistency};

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

/// A dat, and the key by which a checkpoint knows it in the place of its name.
#[repr(C)]
pub struct lop2_keyed_dat {
    /// Any text, which no other dat of the call has on the same set.
    pub key: *const c_char,
    /// The dat that has this role now.
    pub dat: op_dat,
}

impl lop2_scalar {
    /// # Safety
    /// The fields are as their comments say, or NULL.
    unsafe fn copy(&self, position: usize) -> Result<Variable> {
        ensure!(!self.name.is_null(), "the name of scalar {position} is NULL");
        // SAFETY: the caller vouches for the strings.
        let [name, type_text] = [self.name, self.r#type].map(|string| unsafe { Text::new(string) });
        let name = name.to_name()?;
        let type_text = type_text.to_str();
        let copy = || {
            ensure!(!self.r#type.is_null(), "its type is NULL");
            let dim = between(1, limits::DIM, self.dim, "its dim")?;
            let size = at_least(1, self.size, "its size")?;
            limits::check_name("its type", &type_text)?;
            limits::at_most(limits::ROW_BYTES, layout::extent(dim, size), "its size in bytes")?;
            // SAFETY: the caller vouches for the values.
            let bytes = unsafe { array(self.data.cast::<u8>(), dim, size, "its data") }?;
            Ok(Variable::new(&name, dim, TypeName::parse(&type_text).name, bytes.to_vec()))
        };
        copy().map_err(about("scalar", &name))
    }
}

/// A call's count of dats, and their array.
#[derive(Clone, Copy)]
enum Dats {
    Named(c_int, *const op_dat),
    Keyed(c_int, *const lop2_keyed_dat),
}

impl Dats {
    /// # Safety
    /// The array has that length, and keys are strings. Any may be NULL.
    unsafe fn decode(self, views: &mut Views, store: &mut Store) -> Result<Chosen> {
        let length = |count| at_least(0, count, "the count of dats");
        match self {
            Self::Named(LOP2_ALL_DATS, _) => Ok(Chosen::All),
            Self::Named(count, dats) => {
                // SAFETY: the caller vouches for the array.
                let dats = unsafe { array(dats, length(count)?, 1, "the list of dats") }?;
                views.named_dats(store, dats).map(Chosen::Listed)
            }
            Self::Keyed(count, dats) => {
                // SAFETY: the caller vouches for the array.
                let dats = unsafe { array(dats, length(count)?, 1, "the list of dats") }?;
                let decode = |(position, keyed): (usize, &lop2_keyed_dat)| {
                    ensure!(!keyed.key.is_null(), "the key of dat {position} is NULL");
                    // SAFETY: the caller vouches for the key.
                    let key = unsafe { Text::new(keyed.key) }.to_name()?;
                    Ok((key.into_owned(), views.named_dat(store, keyed.dat)?))
                };
                dats.iter().enumerate().map(decode).collect::<Result<_>>().map(Chosen::Keyed)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Save,
    Load,
}

/// The body of the C function `call`.
///
/// # Safety
/// The arrays have the given lengths, and their keys and scalars are sound. Any may be NULL.
unsafe fn transfer(
    call: &str,
    direction: Direction,
    file: Text<'_>,
    dats: Dats,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    with_whole_mesh(call, |Library { views, runtime: Runtime { store, files, .. }, .. }| {
        let mut decode = || {
            // SAFETY: the caller vouches for the dats.
            let chosen = unsafe { dats.decode(views, store) }?;
            let count = at_least(0, nscalars, "the count of scalars")?;
            // SAFETY: and for the list of scalars.
            let scalars = unsafe { array(scalars, count, 1, "the list of scalars") }?;
            let file = file.to_path()?;
            // SAFETY: and for each of those.
            let copy = |(position, scalar): (usize, &lop2_scalar)| unsafe { scalar.copy(position) };
            let variables = scalars.iter().enumerate().map(copy).collect::<Result<_>>()?;
            let all = views.named_dats(store, &views.dats.handles())?;
            Ok((file, scalars, State::new(&store.mesh, &all, chosen, variables)?))
        };
        let decoded = decode();
        let (file, scalars, mut state) = store.comm().agree(decoded)?;
        consistency::check_file(store, file, "the checkpoint")?;
        if direction == Direction::Save {
            return checkpoint::save(store, &files.hints, file, state);
        }
        checkpoint::load(store, file, &mut state)?;
        for (scalar, Variable { bytes, .. }) in scalars.iter().zip(&state.variables) {
            // SAFETY: these bytes have the size of the program's variable.
            unsafe { output(scalar.data.cast(), bytes.len()) }?.copy_from_slice(bytes);
        }
        Ok(())
    });
}

/// Collective. Writes the dats, and rank 0's values of the scalars, to an HDF5 file. That replaces any old one only when
/// it is complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_save(
    file: Text<'_>,
    ndats: c_int,
    dats: *const op_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    let dats = Dats::Named(ndats, dats);
    // SAFETY: the program passes arrays of these lengths.
    unsafe { transfer("lop2_checkpoint_save", Direction::Save, file, dats, nscalars, scalars) };
}

/// Collective. Fills the dats and scalars from a checkpoint, which may have more and be from any number of ranks. A file
/// that is missing, damaged, ambiguous, or for another mesh stops the program.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_load(
    file: Text<'_>,
    ndats: c_int,
    dats: *const op_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    let dats = Dats::Named(ndats, dats);
    // SAFETY: the program passes arrays of these lengths.
    unsafe { transfer("lop2_checkpoint_load", Direction::Load, file, dats, nscalars, scalars) };
}

/// `lop2_checkpoint_save`, for a program that swaps the handles of its dats, or gives several of them one name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_save_keyed(
    file: Text<'_>,
    ndats: c_int,
    dats: *const lop2_keyed_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    let dats = Dats::Keyed(ndats, dats);
    // SAFETY: the program passes arrays of these lengths.
    unsafe { transfer("lop2_checkpoint_save_keyed", Direction::Save, file, dats, nscalars, scalars) };
}

/// `lop2_checkpoint_load`, which fills each dat with what was saved under its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_checkpoint_load_keyed(
    file: Text<'_>,
    ndats: c_int,
    dats: *const lop2_keyed_dat,
    nscalars: c_int,
    scalars: *const lop2_scalar,
) {
    let dats = Dats::Keyed(ndats, dats);
    // SAFETY: the program passes arrays of these lengths.
    unsafe { transfer("lop2_checkpoint_load_keyed", Direction::Load, file, dats, nscalars, scalars) };
}

/// Collective. Whether there is a file of this name, sound or not. All ranks get the same answer. Without HDF5 it stops
/// the program, as saving and loading would.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_checkpoint_exists(file: Text<'_>) -> bool {
    collectively("lop2_checkpoint_exists", |library| {
        let comm = library.runtime.store.comm();
        checkpoint::exists(comm, comm.agree(file.to_path())?)
    })
}
