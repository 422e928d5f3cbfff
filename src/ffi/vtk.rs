//! The C form of `lop2.h`'s VTK output.

use std::ffi::c_int;
use std::path::Path;

use crate::abi::types::{op_dat, op_map};
use crate::abi::{Library, Text, array, at_least, between, with_whole_mesh};
use crate::base::Result;
use crate::io::vtk::Picture;

/// Collective. Adds a step to the time series of a `.pvd` file, in place of any at `time` or later; or writes one `.vtu`
/// file. `cells` maps each cell to its nodes, and each dat is on one of those two sets. `dimension` is that of the cells,
/// or 0 for that of the coordinates: it tells quadrilaterals in space from tetrahedra.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_vtk_write(
    file: Text<'_>,
    time: f64,
    cells: op_map,
    coordinates: op_dat,
    ndats: c_int,
    dats: *const op_dat,
    dimension: c_int,
) {
    with_whole_mesh("lop2_vtk_write", |Library { views, runtime, .. }| {
        let mut decode = || -> Result<(&Path, Picture)> {
            let count = at_least(0, ndats, "the count of dats")?;
            let file = file.to_path()?;
            // SAFETY: the program passes an array of this length.
            let dats = unsafe { array(dats, count, 1, "the list of dats") }?;
            let picture = Picture {
                cells: views.maps.id(cells)?,
                coordinates: views.named_dat(&mut runtime.store, coordinates)?,
                dimension: Some(between(0, 3, dimension, "the dimension")?).filter(|&given| given > 0),
                dats: views.named_dats(&mut runtime.store, dats)?,
            };
            Ok((file, picture))
        };
        let decoded = decode();
        let (file, picture) = runtime.store.comm().agree(decoded)?;
        runtime.files.hints.coordinates.insert(picture.coordinates);
        picture.write(&mut runtime.store, &mut runtime.files.series, file, time)
    });
}
