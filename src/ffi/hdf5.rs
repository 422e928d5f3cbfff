//! `op_hdf5.h`. All these calls are collective, and files have the order and numbering that the program declared.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use crate::abi::globals::map_base;
use crate::abi::types::{op_dat, op_map, op_set};
use crate::abi::views::{show_dat, show_map};
use crate::abi::{
    Arguments, Library, Text, about, array, between, collectively, output, text, with_library, with_shared_dat,
    with_whole_mesh,
};
use crate::base::{Error, Result, TypeName, limits};
use crate::io::hdf5::{self, Kind, Role, Table};
use crate::store::consistency;

/// Collective. Declares a set whose size, over all ranks, is the one value of the dataset `name`.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_set_hdf5(file: Text<'_>, name: Text<'_>) -> op_set {
    collectively("op_decl_set_hdf5", |Library { views, runtime, .. }| {
        let file = file.to_path()?;
        let name = name.to_name()?;
        consistency::check_file(&mut runtime.store, file, &format!("set {name:?}"))?;
        let set = hdf5::read_set(&mut runtime.store, file, &name, None)?;
        Ok(views.sets.show(&runtime.store, set))
    })
}

/// Collective. Declares a set with an element for each row of the dataset `set_dataset_name`.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_set_hdf5_infer_size(file: Text<'_>, name: Text<'_>, set_dataset_name: Text<'_>) -> op_set {
    collectively("op_decl_set_hdf5_infer_size", |Library { views, runtime, .. }| {
        let file = file.to_path()?;
        let name = name.to_name()?;
        let table = set_dataset_name.to_str();
        consistency::check_file(&mut runtime.store, file, &format!("dataset {table:?}"))?;
        let set = hdf5::read_set(&mut runtime.store, file, &name, Some(&table))?;
        Ok(views.sets.show(&runtime.store, set))
    })
}

/// Collective. Declares a map from the dataset `name`. If the file lacks that, it says so and returns NULL.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_map_hdf5(from: op_set, to: op_set, dim: c_int, file: Text<'_>, name: Text<'_>) -> op_map {
    collectively("op_decl_map_hdf5", |Library { views, runtime, .. }| {
        let file = file.to_path()?;
        let name = name.to_name()?;
        let checked = || Ok(((views.sets.id(from)?, views.sets.id(to)?), between(1, limits::DIM, dim, "its dim")?));
        let (sets, dim) = checked().map_err(about("map", &name))?;
        consistency::check_file(&mut runtime.store, file, &format!("map {name:?} (dim {dim})"))?;
        runtime.store.flags.map_base = map_base();
        views.absorb_before_new_map(&mut runtime.store, &[sets.0, sets.1])?;
        let map = hdf5::read_map(&mut runtime.store, file, &name, sets, dim)?;
        map.map_or(Ok(null_mut()), |map| show_map(views, &mut runtime.store, map))
    })
}

/// Collective. Declares a dat from the dataset `name`. If the file lacks that, it says so and returns NULL.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_dat_hdf5(
    set: op_set,
    dim: c_int,
    r#type: Text<'_>,
    file: Text<'_>,
    name: Text<'_>,
) -> op_dat {
    collectively("op_decl_dat_hdf5", |Library { views, runtime, .. }| {
        let file = file.to_path()?;
        let name = name.to_name()?;
        let type_text = r#type.to_str();
        let checked = || Ok((views.sets.id(set)?, between(1, limits::DIM, dim, "its dim")?));
        let (set, dim) = checked().map_err(about("dat", &name))?;
        consistency::check_file(&mut runtime.store, file, &format!("dat {name:?} (dim {dim} of {type_text:?})"))?;
        let dat = hdf5::read_dat(&mut runtime.store, file, &name, set, dim, &type_text)?;
        dat.map_or(Ok(null_mut()), |dat| show_dat(views, &mut runtime.store, dat, &type_text, null_mut()))
    })
}

/// A constant's dim, and the kind of its values.
fn describe_constant(arguments: &Arguments, dim: c_int, type_text: &str) -> Result<(usize, Kind)> {
    let declared = || arguments.user_types.bytes_of(TypeName::parse(type_text).name).map(Kind::Opaque);
    let kind = Kind::named(type_text).or_else(declared);
    let kind = kind.ok_or_else(|| Error::new(format!("the size of its type {type_text:?} is not known")))?;
    Ok((between(1, limits::DIM, dim, "its dim")?, kind))
}

/// Collective. Reads `dim` values into `const_data` on every rank. A file that lacks them stops the program.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_get_const_hdf5(
    name: Text<'_>,
    dim: c_int,
    r#type: Text<'_>,
    const_data: *mut c_char,
    file_name: Text<'_>,
) {
    collectively("op_get_const_hdf5", |Library { arguments, runtime, .. }| {
        let file = file_name.to_path()?;
        let name = name.to_name()?;
        let type_text = r#type.to_str();
        let (dim, kind) = describe_constant(arguments, dim, &type_text).map_err(about("constant", &name))?;
        consistency::check_file(&mut runtime.store, file, &format!("constant {name:?} ({dim} of {type_text:?})"))?;
        let Some(values) = hdf5::read_constant(&runtime.context, file, &name, dim, kind)? else { return Ok(()) };
        // SAFETY: the program passes space for `dim` values of the type.
        unsafe { output(const_data, values.len()) }.map_err(about("constant", &name))?.copy_from_slice(&values);
        Ok(())
    });
}

/// Collective. Adds rank 0's `dim` values to a file, or overwrites a dataset of that name, shape and type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_write_const_hdf5(
    name: Text<'_>,
    dim: c_int,
    r#type: Text<'_>,
    const_data: *mut c_char,
    file_name: Text<'_>,
) {
    collectively("op_write_const_hdf5", |Library { arguments, runtime, .. }| {
        let file = file_name.to_path()?;
        let name = name.to_name()?;
        let type_text = r#type.to_str();
        let (dim, kind) = describe_constant(arguments, dim, &type_text).map_err(about("constant", &name))?;
        consistency::check_file(&mut runtime.store, file, &format!("constant {name:?} ({dim} of {type_text:?})"))?;
        // SAFETY: the program passes `dim` values of the type.
        let values =
            unsafe { array(const_data.cast(), dim, kind.bytes(), "its data") }.map_err(about("constant", &name))?;
        let comm = &*runtime.context.comm;
        let table = Table::of_roots(comm, &name, Role::Constant(&type_text), kind, values);
        hdf5::add(comm, file, &table, &mut runtime.files.idle_readers)
    });
}

/// Collective. Writes all sets, maps and dats to a new file, which replaces any old one when it is complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_dump_to_hdf5(file_name: Text<'_>) {
    with_whole_mesh("op_dump_to_hdf5", |Library { views, runtime, .. }| {
        let file = file_name.to_path()?;
        consistency::check_file(&mut runtime.store, file, "the mesh")?;
        let mesh = &runtime.store.mesh;
        // SAFETY: the handles are live, and programs keep strings in their names and types.
        unsafe {
            let sets: Vec<_> = mesh.set_ids().map(|set| text((*views.sets.handle(set)).name).into_owned()).collect();
            let maps: Vec<_> = mesh.map_ids().map(|map| text(views.maps.fields(map).name).into_owned()).collect();
            let handles = views.dats.handles().into_iter();
            let dats = handles.map(|dat| Ok((views.named_dat(&mut runtime.store, dat)?, views.dats.type_text(dat))));
            let dats = dats.collect::<Result<Vec<_>>>()?;
            hdf5::write_mesh(&mut runtime.store, file, &sets, &maps, &dats)
        }
    });
}

fn write_dat(call: &str, dat: op_dat, file_name: Text<'_>, name: Option<Text<'_>>) {
    with_shared_dat(call, dat, |Library { views, runtime, .. }, id| {
        let type_text = views.dats.type_text(dat);
        let file = file_name.to_path()?;
        let name = name.map(Text::to_name).transpose()?;
        // A dat's own name may differ by rank, and the root's counts.
        let contents = name.as_ref().map_or("a dat".to_owned(), |name| format!("dataset {name:?}"));
        consistency::check_file(&mut runtime.store, file, &contents)?;
        hdf5::write_dat(&mut runtime.store, &mut runtime.files.idle_readers, id, &type_text, file, name.as_deref())
    });
}

/// Collective. Adds a dat to a file under its name, or overwrites a dataset of that name, shape and type.
#[unsafe(no_mangle)]
pub extern "C" fn op_fetch_data_hdf5_file(dat: op_dat, file_name: Text<'_>) {
    write_dat("op_fetch_data_hdf5_file", dat, file_name, None);
}

/// `op_fetch_data_hdf5_file`, to the dataset `path_name`. Groups on that path are made as needed.
#[unsafe(no_mangle)]
pub extern "C" fn op_fetch_data_hdf5_file_path(dat: op_dat, file_name: Text<'_>, path_name: Text<'_>) {
    write_dat("op_fetch_data_hdf5_file_path", dat, file_name, Some(path_name));
}

/// `op_fetch_data_hdf5_file`, of the dat that was declared with the array `data`.
#[unsafe(no_mangle)]
pub extern "C" fn op_fetch_data_hdf5_file_ptr(data: *mut c_char, file_name: Text<'_>) {
    const CALL: &str = "op_fetch_data_hdf5_file_ptr";
    let dat = with_library(CALL, |library| library.views.dats.of_array(data.cast()));
    write_dat(CALL, dat, file_name, None);
}
